# The pprof messages, and the page's sources, which are embedded as they are.

GENERATED += $(BUILD)/generated/pprof.pb-c.h
EXTRA_OBJECTS += $(BUILD)/generated/pprof.pb-c.o

$(BUILD)/generated/%.pb-c.c $(BUILD)/generated/%.pb-c.h: src/formats/%.proto | libraries-present
	@mkdir -p $(@D)
	@protoc-c --proto_path=$(<D) --c_out=$(@D) $(<F)

$(BUILD)/generated/pprof.pb-c.o: $(BUILD)/generated/pprof.pb-c.c
	@$(CC) $(SOURCE_FLAGS) $(CFLAGS) $(SANITIZE) -c -o $@ $<

# Objects do not record their system headers, nor what they embed.
$(BUILD)/src/formats/pprof_read.o $(BUILD)/src/formats/pprof_write.o: $(BUILD)/generated/pprof.pb-c.h
$(BUILD)/src/formats/html.o: $(wildcard src/formats/page/*)
