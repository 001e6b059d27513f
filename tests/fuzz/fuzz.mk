# `make fuzz` runs each tests/fuzz/NAME.c under libFuzzer; ONLY=NAME picks one. What it learns stays
# in build/fuzz/corpus/NAME, and an input that fails is saved as build/fuzz/NAME-crash-*.
# FUZZ_SEEDS_NAME lists files to start from.

FUZZ_SECONDS ?= 30
FUZZERS := $(basename $(notdir $(wildcard tests/fuzz/$(or $(ONLY),*).c)))
FUZZ_SEEDS_elf_names = $(BUILD)/seeds/dwarf-4 $(BUILD)/seeds/dwarf-5
FUZZ_SEEDS_procfs = /proc/self/maps /proc/self/stat /proc/self/status /proc/self/mountinfo
FUZZ_SEEDS_function_name = $(BUILD)/seeds/name
FUZZ_SEEDS_jit_file = $(BUILD)/seeds/perf-map $(BUILD)/seeds/jitdump

.PHONY: fuzz
.SECONDARY: $(FUZZERS:%=$(BUILD)/fuzzers/%) $(FUZZERS:%=$(BUILD)/tests/fuzz/%.o) $(FUZZ_SEEDS_elf_names)

fuzz: ## Fuzz the parsers, each for FUZZ_SECONDS; ONLY=NAME runs tests/fuzz/NAME.c alone
	@.ci/install-packages build fuzz
	@$(MAKE) $(JOBS) $(FUZZERS:%=run-fuzzer-%) BUILD=$(BUILD)/fuzz CC=clang \
		SANITIZE='-fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all'

$(BUILD)/fuzzers/%: $(BUILD)/tests/fuzz/%.o $(BUILD)/libsampler.a
	@mkdir -p $(@D)
	@$(LINK) -fsanitize=fuzzer -o $@ $^ $(LIBRARY_LIBS)

run-fuzzer-%: $(BUILD)/fuzzers/% $$(FUZZ_SEEDS_$$*)
	@mkdir -p $(BUILD)/corpus/$*
	@for seed in $(FUZZ_SEEDS_$*); do cat $$seed > $(BUILD)/corpus/$*/$${seed##*/}; done
	@G_SLICE=always-malloc $< -max_total_time=$(FUZZ_SECONDS) -timeout=10 -artifact_prefix=$(BUILD)/$*- \
		$(BUILD)/corpus/$* 2> $(BUILD)/$*.log || { grep -v '^#[0-9]*\s[A-Z]' $(BUILD)/$*.log | tail -n 60; exit 1; }
	@echo "$*: $$(tail -n 1 $(BUILD)/$*.log)"

$(BUILD)/seeds/dwarf-%: tests/targets/inlined.c
	@mkdir -p $(@D)
	@gcc -D_GNU_SOURCE -O2 -gdwarf-$* -Wl,-z,noseparate-code,-z,norelro -o $@ $<

$(BUILD)/seeds/name:
	@mkdir -p $(@D)
	@printf _ZZNK4Cart3sumEiENKUlvE_clEv.cold > $@

$(BUILD)/seeds/perf-map:
	@mkdir -p $(@D)
	@printf '0x1000 20 block\n1008 8 raw\nline\r\n' > $@

$(BUILD)/seeds/jitdump:
	@mkdir -p $(@D)
	@perl -e 'print pack "L10 L2 Q6 Z8 L2 Q7", 0x4a695444, 1, 40, (0) x 7, 0, 64, 1, 0, 64, 64, 8, 0, "f", 1, 64, 2, 0, 96, 64, 96, 8, 0' > $@
