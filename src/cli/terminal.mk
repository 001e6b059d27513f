# A terminfo entry is built in, for images that have none. ncurses takes it in this form in $TERMINFO.

GENERATED += $(BUILD)/generated/terminfo.h

# With -I, tic prints the entry. Without, it would install it.
$(BUILD)/generated/terminfo.h: src/cli/terminal.terminfo
	@mkdir -p $(@D)
	@entry=$$(tic -I -0 -q -Q2 $< | grep -o 'b64:.*') && echo "#define BUILT_IN_TERMINFO \"$$entry\"" > $@

$(BUILD)/src/cli/terminal.o: $(BUILD)/generated/terminfo.h
