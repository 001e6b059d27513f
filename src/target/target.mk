GENERATED += $(BUILD)/generated/syscall_names.h

# Initializers such as `[SYS_read] = "read",` for the calls of the CPU that we build for.
$(BUILD)/generated/syscall_names.h: | libraries-present
	@mkdir -p $(@D)
	@$(CC) -dM -E -include sys/syscall.h - < /dev/null | sed -n 's/^#define SYS_\([a-z0-9_]*\) .*/[SYS_\1] = "\1",/p' > $@
