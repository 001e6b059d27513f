# Tests, lint and benchmarks. Each target first installs the Debian packages that it lacks.

# Programs for the tests to profile. They are never sanitized, so all builds share them.
TARGETS ?= build/targets
TARGET_CFLAGS = -std=gnu11 -D_GNU_SOURCE -O2 -g -fomit-frame-pointer -Wall -Wextra $(WERROR) -pthread
TEST_PROGRAMS += $(patsubst tests/targets/%.c,$(TARGETS)/%,$(wildcard tests/targets/*.c))

$(TARGETS)/%: tests/targets/%.c $(wildcard tests/targets/*.h)
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(CC) $(TARGET_CFLAGS) -o $@ $< $(TARGET_LIBS)

UNIT_TESTS := $(patsubst tests/unit/%.c,$(BUILD)/unit/%,$(wildcard tests/unit/*.c))
.SECONDARY: $(UNIT_TESTS:$(BUILD)/unit/%=$(BUILD)/tests/unit/%.o)

$(BUILD)/unit/%: $(BUILD)/tests/unit/%.o $(BUILD)/libsampler.a
	@mkdir -p $(@D)
	@$(LINK) -o $@ $^ $(LIBRARY_LIBS) -lcmocka

export SAMPLER_BUILD = $(abspath $(BUILD))
export SAMPLER_TARGETS = $(abspath $(TARGETS))

.PHONY: test test-programs test-wide wide-programs test-all sanitize sanitized-programs
.PHONY: bench bench-programs lint tidy format

test-programs: all $(UNIT_TESTS) $$(TEST_PROGRAMS)
wide-programs: test-programs $$(WIDE_PROGRAMS)
bench-programs: test-programs $$(BENCH_PROGRAMS)

test: ## Run the unit tests and the tests on real processes
	@.ci/install-packages build test
	@$(MAKE) $(JOBS) test-programs
	@tests/run $(UNIT_TESTS) $(wildcard tests/*.bats)

test-wide:
	@.ci/install-packages build test wide
	@$(MAKE) $(JOBS) wide-programs
	@tests/run $(wildcard tests/wide/*.bats) $(WIDE_SUITES)

test-all: ## Also run the tests that need conda-forge, a browser or qemu
	@$(MAKE) test
	@$(MAKE) test-wide

SANITIZED = BUILD=$(BUILD)/sanitize \
	SANITIZE='-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer'

sanitize: ## Run `make test` under AddressSanitizer and UndefinedBehaviorSanitizer
	@SAMPLER_SANITIZED=1 G_SLICE=always-malloc $(MAKE) test $(SANITIZED)

sanitized-programs:
	@$(MAKE) test-programs $(SANITIZED)

bench: ## Measure speed beside the peers; ONLY=NAME runs tests/bench/NAME.py alone
	@.ci/install-packages build test bench
	@$(MAKE) $(JOBS) bench-programs
	@status=0; for script in $(filter-out %/harness.py,$(wildcard tests/bench/$(or $(ONLY),*).py)); do \
		python3 -B $$script || status=1; done; exit $$status

C_FILES = $(shell find src include tests examples -name '*.[ch]' -o -name '*.cc')
SHELL_FILES = $(shell find tests examples src .ci -type f \( -name '*.bats' -o -name '*.bash' \) -print \
	-o -type f -exec sh -c 'head -n 1 "$$1" | grep -Eq "^.!.*\b(ba)?sh$$"' - {} \; -print)

format: ## Lay out the C sources
	@clang-format -i $(C_FILES)

tidy: $(SOURCES:%.c=$(BUILD)/%.tidy) \
	$(patsubst %.c,$(BUILD)/%.cross-tidy,$(filter-out $(SOURCES),$(wildcard src/arch/aarch64/*.c)))

$(BUILD)/%.cross-tidy: %.c $(wildcard include/arch/*.h src/arch/aarch64/*.h) .clang-tidy
	@mkdir -p $(@D)
	@clang-tidy --quiet $< -- --target=aarch64-linux-gnu -isystem /usr/aarch64-linux-gnu/include \
		$(SOURCE_FLAGS) 2> $@.log || { cat $@.log >&2; exit 1; }
	@touch $@

$(BUILD)/%.tidy: %.c $(BUILD)/%.o .clang-tidy
	@clang-tidy --quiet $< -- $(SOURCE_FLAGS) 2> $@.log || { cat $@.log >&2; exit 1; }
	@touch $@

lint: ## Check layout, layers, scripts, clang-tidy and warnings as errors
	@.ci/install-packages build test lint
	@clang-format --dry-run -Werror $(C_FILES)
	@.ci/check-layers
	@shellcheck -x $(SHELL_FILES)
	@$(MAKE) $(JOBS) BUILD=$(BUILD)/strict WERROR=-Werror all tidy
