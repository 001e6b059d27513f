BENCH_PROGRAMS += $(TARGETS)/large

# With its symbols local and its COMDAT groups dissolved, the linker keeps every copy of the unit.
$(TARGETS)/large_unit.o: tests/bench/large.cc
	@mkdir -p $(@D)
	@echo "CXX $<"
	@$(CXX) -O2 -g -fno-gnu-unique -c -o $@.grouped $<
	@$(LD) -r --force-group-allocation -o $@ $@.grouped
	@objcopy --wildcard --localize-symbol='*' $@

$(TARGETS)/large: tests/bench/large_main.c $(TARGETS)/large_unit.o
	@echo "LD $@"
	@$(CC) $(TARGET_CFLAGS) -o $@ $< $(foreach copy,$(shell seq 100),$(word 2,$^)) -lstdc++
