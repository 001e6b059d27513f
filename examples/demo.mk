DEMO := $(BUILD)/demo

.PHONY: demo

demo: ## Install what is missing, build, and profile an example into build/demo/cpu.html
	@.ci/install-packages build demo
	@$(MAKE) $(JOBS) $(BUILD)/sampler $(DEMO)/logs
	@examples/demo/run $(BUILD)/sampler $(DEMO)/logs $(DEMO)

$(DEMO)/logs: examples/demo/logs.c
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(CC) -O2 -g -Wall -Wextra $(WERROR) -pthread -o $@ $<
