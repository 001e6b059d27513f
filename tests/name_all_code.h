/* For the tests and the fuzz target that give the symbolizer damaged files. */
#pragma once

#include "code/image.h"
#include "symbols/symbolizer.h"

/** Returns a profile with named locations spread over the code of `image`. */
static inline struct profile *name_all_code(struct image *image, unsigned location_count)
{
    struct profile *profile = profile_create(PROFILE_CPU);
    struct image_code_range code = image_code_range(image);
    struct profile_mapping mapping = {image_path(image), image_build_id(image), code.start,
                                      code.end,          code.file_offset,      image};
    struct profile_location location = {LOCATION_NATIVE, profile_add_mapping(profile, &mapping),
                                        code.start};
    for (unsigned index = 0; index < location_count; index++) {
        profile_add_location(profile, &location);
        location.address += (code.end - code.start) / location_count + 1;
    }
    SCOPED(symbolizer_guard) struct symbolizer *symbolizer =
        symbolizer_create(&(struct symbolizer_options){.lines = true});
    symbolizer_name(symbolizer, profile);
    return profile;
}
