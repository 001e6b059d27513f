$(BUILD)/unwind-probe: $(BUILD)/tests/unwind/probe.o $(BUILD)/libsampler.a
	@$(LINK) -o $@ $^ $(LIBRARY_LIBS)

# One program, built in the ways that change how it unwinds.
FRAMES_lld = $(CC) -fuse-ld=lld
FRAMES_fixed = $(CC) -no-pie
FRAMES_lld-fixed = $(CC) -fuse-ld=lld -no-pie
FRAMES_stripped = $(CC) -s
FRAMES_static = $(CC) -static -Wl,--no-eh-frame-hdr
FRAMES_debug-frame = $(CC) -fno-asynchronous-unwind-tables -gz
FRAMES_no-tables = $(CC) -fno-asynchronous-unwind-tables -Wl,--strip-debug
FRAMES_musl = musl-gcc
FRAMES_musl-static = musl-gcc -static
FRAMES_KINDS := lld fixed lld-fixed stripped static debug-frame no-tables musl musl-static

$(FRAMES_KINDS:%=$(TARGETS)/frames-%): $(TARGETS)/frames-%: tests/targets/frames.c tests/targets/target.h
	@mkdir -p $(@D)
	@$(FRAMES_$*) $(TARGET_CFLAGS) -o $@ $<

$(TARGETS)/in_libc-musl $(TARGETS)/in_libc-musl-static: $(TARGETS)/in_libc-%: tests/targets/in_libc.c tests/targets/target.h
	@mkdir -p $(@D)
	@$(FRAMES_$*) $(TARGET_CFLAGS) -o $@ $<

# Libraries that differ only in a name, so that each takes the other's place.
TWINS := $(foreach name,a b,$(TARGETS)/twin-$(name).so $(TARGETS)/twin-$(name)-no-id.so)

$(TWINS): $(TARGETS)/twin-%.so: tests/unwind/twin.c tests/targets/target.h
	@mkdir -p $(@D)
	@$(CC) $(TARGET_CFLAGS) -shared -fPIC -DWORK=work_$(*:-no-id=) -o $@ $< \
		$(if $(filter %-no-id,$*),-Xlinker --build-id=none)

TEST_PROGRAMS += $(BUILD)/unwind-probe $(FRAMES_KINDS:%=$(TARGETS)/frames-%) $(TWINS) \
	$(TARGETS)/in_libc-musl $(TARGETS)/in_libc-musl-static
