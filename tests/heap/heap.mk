# The programs that the heap's tests and benchmarks profile.

HEAP := $(TARGETS)/heap
HEAP_HEADERS := $(wildcard tests/heap/*.h) tests/targets/target.h
HEAP_CXXFLAGS = $(filter-out -std=% -D_GNU_SOURCE,$(TARGET_CFLAGS)) -std=gnu++17 -x c++
HEAP_COUNTS := $(addprefix $(HEAP)/counts,-c++ -static -static-jemalloc -static-tcmalloc -musl \
	-musl-static -stripped)
TEST_PROGRAMS += $(addprefix $(HEAP)/,shapes canary storm waits kill_at forbid code_changes server \
	plugin.so wrapper.so) $(HEAP_COUNTS)
WIDE_PROGRAMS += $(HEAP)/service
BENCH_PROGRAMS += $(HEAP)/pairs

define heap-build
@mkdir -p $(@D)
@echo "CC $< ($(@F))"
@$(1) -o $@ $< $(2)
endef

$(HEAP)/%: tests/heap/%.c $(HEAP_HEADERS)
	$(call heap-build,$(CC) $(TARGET_CFLAGS))

$(HEAP)/%: tests/heap/%.cc $(HEAP_HEADERS)
	$(call heap-build,$(CXX) $(HEAP_CXXFLAGS))

$(HEAP)/%.so: tests/heap/%.c $(HEAP_HEADERS)
	$(call heap-build,$(CC) $(TARGET_CFLAGS) -shared -fPIC)

$(HEAP)/server: examples/leak/server.c
	$(call heap-build,$(CC) $(TARGET_CFLAGS))

$(HEAP)/counts-c++: HEAP_COMPILE = $(CXX) $(HEAP_CXXFLAGS)
$(filter $(HEAP)/counts-static%,$(HEAP_COUNTS)): HEAP_COMPILE = $(CXX) $(HEAP_CXXFLAGS) -static
$(HEAP)/counts-static-jemalloc: HEAP_LIBS = -ljemalloc_pic
$(HEAP)/counts-static-tcmalloc: HEAP_LIBS = -ltcmalloc_minimal
$(HEAP)/counts-musl: HEAP_COMPILE = musl-gcc $(TARGET_CFLAGS)
$(HEAP)/counts-musl-static: HEAP_COMPILE = musl-gcc $(TARGET_CFLAGS) -static
$(HEAP)/counts-stripped: HEAP_COMPILE = $(CC) $(TARGET_CFLAGS) -static -s
$(HEAP_COUNTS): tests/heap/counts.c $(HEAP_HEADERS)
	$(call heap-build,$(HEAP_COMPILE),$(HEAP_LIBS))
