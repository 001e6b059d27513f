# The same sources as different compilers and linkers build them.

NAMES_BUILD = -D_GNU_SOURCE -O2 -g
BUILD_AS_lld = $(CC) -fuse-ld=lld
BUILD_AS_fixed = $(CC) -fno-pie -no-pie
BUILD_AS_static = $(CC) -static
BUILD_AS_ibt = $(CC) -fcf-protection -Wl,-z,ibtplt
BUILD_AS_dwarf4 = $(CC) -gdwarf-4
BUILD_AS_lto = $(CC) -flto
BUILD_AS_split = $(CC) -gsplit-dwarf
BUILD_AS_anonymous = $(CC) -Wl,--build-id=none
BUILD_AS_other = $(CC) -Wl,--build-id=0x0123456789abcdef
BUILD_AS_gcc = $(CXX)
BUILD_AS_clang = clang++

TEST_PROGRAMS += $(addprefix $(TARGETS)/stubs-as-,lld fixed static ibt) \
	$(addprefix $(TARGETS)/inlined-as-,lld fixed dwarf4 lto split anonymous other) \
	$(addprefix $(TARGETS)/inlined_methods-as-,gcc clang)

define build_as
	@mkdir -p $(@D)
	@echo "CC $< ($*)"
	@$(BUILD_AS_$*) $(NAMES_BUILD) -o $@ $<
endef

$(TARGETS)/stubs-as-%: tests/targets/stubs.c
	$(build_as)

$(TARGETS)/inlined-as-%: tests/targets/inlined.c
	$(build_as)

$(TARGETS)/inlined_methods-as-%: tests/targets/inlined_methods.cc
	$(build_as)
