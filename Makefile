# `make` builds build/sampler and installs nothing. `make help` lists the other targets.

VERSION := 0.1.0
BUILD ?= build
PREFIX ?= /usr/local
PKG_CONFIG ?= pkg-config
CFLAGS ?= -O2 -g
ARCH := $(firstword $(subst -, ,$(shell $(CC) -dumpmachine 2>/dev/null)))

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDEXPANSION:
MAKEFLAGS += --no-builtin-rules --no-print-directory
JOBS := -j$(shell nproc)

LIBRARIES := glib-2.0 libunwind-ptrace libunwind-generic libdw libelf capstone jansson \
	libprotobuf-c zlib liblzma ncursesw
WARNINGS := -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wundef -Wvla -Wwrite-strings \
	-Wstrict-prototypes -Wmissing-prototypes -Wno-missing-field-initializers $(WERROR)
# As system headers, so that the libraries are not held to our warnings.
LIBRARY_CFLAGS = $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags-only-I $(LIBRARIES) 2>/dev/null))
LIBRARY_LIBS = $(shell $(PKG_CONFIG) --libs $(LIBRARIES) 2>/dev/null) -liberty -lm
SOURCE_FLAGS = -std=gnu11 -D_GNU_SOURCE -DSAMPLER_VERSION='"$(VERSION)"' -Iinclude \
	-isystem $(BUILD)/generated $(LIBRARY_CFLAGS) $(CPPFLAGS)
COMPILE = $(CC) $(SOURCE_FLAGS) $(WARNINGS) $(CFLAGS) $(SANITIZE) -pthread -MMD -MP
LINK = $(CC) $(CFLAGS) $(SANITIZE) -pthread -Wl,--as-needed $(LDFLAGS)

SOURCES := $(filter-out src/arch/%,$(wildcard src/*/*.c)) $(wildcard src/arch/*.c src/arch/$(ARCH)/*.c)
OBJECTS = $(SOURCES:%.c=$(BUILD)/%.o) $(EXTRA_OBJECTS)
CLI_OBJECTS = $(filter $(BUILD)/src/cli/%,$(OBJECTS))

# A folder's own rules. They may add to GENERATED (made before any source is compiled),
# EXTRA_OBJECTS, TEST_PROGRAMS, WIDE_PROGRAMS and BENCH_PROGRAMS.
include $(wildcard src/*/*.mk tests/*.mk tests/*/*.mk examples/*.mk)

.PHONY: all help clean libraries-present

all: $(BUILD)/sampler ## Build build/sampler

$(BUILD)/sampler: $(CLI_OBJECTS) $(BUILD)/libsampler.a
	$(LINK) -o $@ $^ $(LIBRARY_LIBS)

$(BUILD)/libsampler.a: $(filter-out $(CLI_OBJECTS),$(OBJECTS))
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/%.o: %.c | libraries-present $(GENERATED)
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(COMPILE) -c -o $@ $<

libraries-present:
	@CC='$(CC)' PKG_CONFIG='$(PKG_CONFIG)' .ci/check-libraries $(LIBRARIES)

clean: ## Remove what was built
	rm -rf $(BUILD)

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' $(filter-out %.d,$(MAKEFILE_LIST)) | sort | expand -t 12

-include $(shell find $(BUILD)/src $(BUILD)/tests -name '*.d' 2>/dev/null)
