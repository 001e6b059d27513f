# `sampler serve` runs sampler-serve, a second program, so that only it loads libmicrohttpd and
# GnuTLS, which would add more than a millisecond and 2 MB to the start of every command.
#
# $(BUILD)/sampler has serve.c alone and needs no libmicrohttpd: a static build makes that target
# rather than `all`, and its `serve` then says what is missing. To install, put sampler-serve beside
# sampler, or in ../libexec/sampler/ from there.

SERVE_SOURCES := $(wildcard src/cli/serve_*.c)
SERVE_OBJECTS = $(SERVE_SOURCES:%.c=$(BUILD)/%.o)
SOURCES := $(filter-out $(SERVE_SOURCES),$(SOURCES))

.PHONY: serve-libraries-present

all: $(BUILD)/sampler-serve
tidy: $(SERVE_SOURCES:%.c=$(BUILD)/%.tidy)

$(BUILD)/sampler-serve: $(SERVE_OBJECTS) $(BUILD)/libcli.a $(BUILD)/libsampler.a
	$(LINK) -o $@ $^ $(LIBRARY_LIBS) $(shell $(PKG_CONFIG) --libs libmicrohttpd)

# From an archive, the linker takes `main` and what `serve` calls, and no other command.
$(BUILD)/libcli.a: $$(CLI_OBJECTS)
	@rm -f $@
	@$(AR) qcs $@ $^

$(SERVE_OBJECTS): | serve-libraries-present

serve-libraries-present:
	@CC='$(CC)' PKG_CONFIG='$(PKG_CONFIG)' .ci/check-libraries libmicrohttpd
