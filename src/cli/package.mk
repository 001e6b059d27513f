# The static binary, `make install` and the Debian package.

SCDOC ?= scdoc
INSTALL ?= install
ZSH_COMPLETIONS ?= $(PREFIX)/share/zsh/site-functions
DEB_MAINTAINER ?= The sampler authors
DEB_ROOT = $(BUILD)/deb/debian/sampler

.PHONY: static install uninstall deb

static: $(BUILD)/sampler-static ## Build build/sampler-static, which needs no other file

# It keeps its symbols, and drops its debug information.
$(BUILD)/sampler-static: $$(CLI_OBJECTS) $(BUILD)/src/cli/static/no_users.o $(BUILD)/libsampler.a
	@echo "LD $@"
	@$(LINK) -static -Wl,--gc-sections,--strip-debug -o $@ $^ -Wl,--start-group \
		$(shell $(PKG_CONFIG) --static --libs $(LIBRARIES)) -liberty -lm -Wl,--end-group

$(BUILD)/sampler.1: docs/sampler.1.scd
	@mkdir -p $(@D)
	@command -v $(SCDOC) > /dev/null || { echo 'The man page needs scdoc. On Debian: apt-get install scdoc' >&2; exit 1; }
	@$(SCDOC) < $< > $@

install: all $(BUILD)/sampler.1 ## Install under PREFIX (/usr/local), staged in DESTDIR if that is set
	$(INSTALL) -D -t '$(DESTDIR)$(PREFIX)/bin' $(BUILD)/sampler
	$(INSTALL) -D -t '$(DESTDIR)$(PREFIX)/libexec/sampler' $(BUILD)/sampler-serve
	$(INSTALL) -D -m 644 -t '$(DESTDIR)$(PREFIX)/share/man/man1' $(BUILD)/sampler.1
	$(INSTALL) -D -m 644 -t '$(DESTDIR)$(PREFIX)/share/doc/sampler' LICENSE $(wildcard README.md)
	$(INSTALL) -D -m 644 -t '$(DESTDIR)$(PREFIX)/share/doc/sampler/docs' $(wildcard docs/*.md)
	$(INSTALL) -D -m 644 src/cli/completion/sampler.bash '$(DESTDIR)$(PREFIX)/share/bash-completion/completions/sampler'
	$(INSTALL) -D -m 644 src/cli/completion/sampler.zsh '$(DESTDIR)$(ZSH_COMPLETIONS)/_sampler'

uninstall: ## Remove what `make install` put there
	cd '$(DESTDIR)$(PREFIX)' && rm -rf bin/sampler libexec/sampler share/man/man1/sampler.1 \
		share/bash-completion/completions/sampler share/doc/sampler
	rm -f '$(DESTDIR)$(ZSH_COMPLETIONS)/_sampler'

deb: ## Build a Debian package in build/
	@.ci/install-packages build deb
	@rm -rf $(BUILD)/deb
	@umask 022; $(MAKE) -s $(JOBS) install DESTDIR=$(DEB_ROOT) PREFIX=/usr ZSH_COMPLETIONS=/usr/share/zsh/vendor-completions
	@umask 022; VERSION='$(VERSION)' MAINTAINER='$(DEB_MAINTAINER)' .ci/make-deb $(BUILD)/deb $(BUILD)
