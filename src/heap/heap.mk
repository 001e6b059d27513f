# The agent runs inside the target, so it is built apart from the user's flags and embedded.

OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)
AGENT_SOURCES := $(addprefix src/heap/agent/,agent.c live.c record.c sampling.c $(ARCH).c)
AGENT_FLAGS := -std=gnu11 -Iinclude -O2 -ffreestanding -fPIE -fvisibility=hidden -mgeneral-regs-only \
	-fno-omit-frame-pointer -fno-stack-protector -fno-asynchronous-unwind-tables -fno-jump-tables
AGENT_FLAGS_aarch64 := -mno-outline-atomics

$(BUILD)/agent.elf: $(AGENT_SOURCES) src/heap/agent/agent.ld src/heap/agent/internal.h \
		include/heap/agent.h include/arch/regs.h include/target/thread_stack.h
	@mkdir -p $(@D)
	@echo "CC src/heap/agent"
	@$(CC) $(AGENT_FLAGS) $(AGENT_FLAGS_$(ARCH)) $(WARNINGS) -nostdlib -static -no-pie \
		-Wl,-T,src/heap/agent/agent.ld,--build-id=none -o $@ $(AGENT_SOURCES)

$(BUILD)/agent.bin: $(BUILD)/agent.elf
	@$(OBJCOPY) -O binary -j .text $< $@

$(BUILD)/src/heap/residence.o: $(BUILD)/agent.bin
$(BUILD)/src/heap/residence.o: private SOURCE_FLAGS += -Wa,-I$(BUILD)
