FUZZ_SEEDS_saved_profile = $(addprefix $(BUILD)/seeds/,stacks.folded wall.pb wall.pb.gz)

$(BUILD)/seeds/stacks.folded:
	@mkdir -p $(@D)
	@printf '# comment\r\nmain;a_[j];lib.so+0x10 12\r\nmain;[b] 1\t2.5e1\r\n 3' > $@

$(BUILD)/seeds/wall.pb.gz: $(BUILD)/sampler
	@mkdir -p $(@D)
	@$< run -q -m wall -o $@ -- sleep 0.05

$(BUILD)/seeds/wall.pb: $(BUILD)/seeds/wall.pb.gz
	@zcat $< > $@
