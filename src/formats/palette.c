#include "formats/palette.h"

#include <math.h>

struct color {
    double hue, saturation, lightness;
};

static const struct {
    const char *name;
    struct color color;
} KINDS[FRAME_KIND_COUNT] = {
    [FRAME_KIND_NATIVE] = {"native", {28, 88, 70}},
    [FRAME_KIND_JIT] = {"JIT", {125, 42, 68}},
    [FRAME_KIND_INLINED] = {"inlined", {188, 52, 72}},
    [FRAME_KIND_KERNEL] = {"kernel", {275, 50, 80}},
    [FRAME_KIND_UNNAMED] = {"no name", {30, 24, 76}},
    [FRAME_KIND_MARK] = {"marker", {220, 6, 82}},
    [FRAME_KIND_GROUP] = {"process or thread", {222, 52, 82}},
};
static const struct color GREW = {4, 85, 66}, SHRANK = {215, 85, 66}, UNCHANGED = {220, 6, 88};

// Not every program that draws SVG knows hsl().
static uint32_t to_rgb(struct color color)
{
    double lightness = color.lightness / 100;
    double reach = color.saturation / 100 * fmin(lightness, 1 - lightness);
    uint32_t rgb = 0;
    for (int channel = 0; channel < 3; channel++) {
        double turn = fmod(12 - 4 * channel + color.hue / 30 + 12, 12);
        double level = lightness - reach * fmax(-1, fmin(fmin(turn - 3, 9 - turn), 1));
        rgb = rgb << 8 | (uint32_t)lround(255 * level);
    }
    return rgb;
}

uint32_t palette_frame(enum frame_kind kind, const char *name)
{
    struct color color = KINDS[kind].color;
    if (name) {
        uint32_t hash = g_str_hash(name) * 2654435761U;
        color.hue += (hash >> 24) / 255.0 * 28 - 14;
        color.lightness += (hash >> 16 & 0xff) / 255.0 * 8 - 4;
    }
    return to_rgb(color);
}

uint32_t palette_change(double strength)
{
    if (strength == 0)
        return to_rgb(UNCHANGED);
    struct color color = strength > 0 ? GREW : SHRANK;
    color.lightness += 22 * (1 - sqrt(fabs(strength)));
    return to_rgb(color);
}

const char *palette_kind_name(enum frame_kind kind)
{
    return KINDS[kind].name;
}
