#include "symbols/dwarf_name.h"

#include "symbols/function_name.h"

#include <dwarf.h>
#include <glib.h>

enum {
    MAX_REFERENCES = 16,
    MAX_SCOPES = 64,
};

/* Entries are keyed by where they are in memory, which also tells a dwz file's from ours. */
struct dwarf_names {
    const struct dwarf_file *file;
    GHashTable *qualified;
    GHashTable *children; // Of the scopes searched so far: `std` has thousands.
};

struct dwarf_names *dwarf_names_create(const struct dwarf_file *file)
{
    struct dwarf_names *names = g_new(struct dwarf_names, 1);
    names->file = file;
    names->qualified = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    names->children = g_hash_table_new_full(NULL, NULL, NULL, (void *)g_ptr_array_unref);
    return names;
}

void dwarf_names_destroy(struct dwarf_names *names)
{
    if (!names)
        return;
    g_hash_table_unref(names->qualified);
    g_hash_table_unref(names->children);
    g_free(names);
}

/** What a function's entry and those that it refers to say of it. */
struct identity {
    const char *name, *linkage;
    Dwarf_Die declaration; // The last of them, which lies inside its namespace or class.
};

static const char *text_of(Dwarf_Die *entry, unsigned attribute, const char *known)
{
    Dwarf_Attribute value;
    return known ? known : dwarf_formstring(dwarf_attr(entry, attribute, &value));
}

/** Not by dwarf_attr_integrate, which opens any .dwo path that it comes across. */
static struct identity identify(const struct dwarf_file *file, const Dwarf_Die *function)
{
    struct identity identity = {0};
    Dwarf_Die entry = *function;
    for (unsigned step = 0; step < MAX_REFERENCES; step++) {
        identity.declaration = entry;
        identity.name = text_of(&entry, DW_AT_name, identity.name);
        identity.linkage = text_of(&entry, DW_AT_linkage_name, identity.linkage);
        identity.linkage = text_of(&entry, DW_AT_MIPS_linkage_name, identity.linkage);
        Dwarf_Attribute link;
        if (!(dwarf_attr(&entry, DW_AT_abstract_origin, &link) ||
              dwarf_attr(&entry, DW_AT_specification, &link)) ||
            !dwarf_file_follow(file, &link, &entry))
            break;
    }
    return identity;
}

/** Steps from `scope` to its child that is or holds `target`. */
static bool step_toward(struct dwarf_names *names, Dwarf_Die *scope, const Dwarf_Die *target)
{
    GPtrArray *children = g_hash_table_lookup(names->children, scope->addr);
    if (!children) {
        g_hash_table_insert(names->children, scope->addr, children = g_ptr_array_new());
        Dwarf_Die child;
        for (int end = dwarf_child(scope, &child); !end; end = dwarf_siblingof(&child, &child))
            g_ptr_array_add(children, child.addr);
    }
    unsigned index = children->len;
    while (index > 0 && children->pdata[index - 1] > target->addr)
        index--;
    return index > 0 &&
           dwarf_die_addr_die(dwarf_cu_getdwarf(scope->cu), children->pdata[index - 1], scope);
}

static const char *qualify(struct dwarf_names *names, Dwarf_Die *function, unsigned depth);

static void append_scope(struct dwarf_names *names, GString *text, Dwarf_Die *scope, unsigned depth)
{
    int tag = dwarf_tag(scope);
    if (tag == DW_TAG_lexical_block)
        return;
    // A method's body is not inside its class, so it brings its own scopes.
    if (tag == DW_TAG_subprogram) {
        g_autofree char *outer = function_name_tidy(qualify(names, scope, depth + 1), false);
        g_string_printf(text, "%s::", outer);
        return;
    }
    const char *name = text_of(scope, DW_AT_name, NULL);
    const char *unnamed = tag == DW_TAG_namespace ? "(anonymous namespace)" : "{unnamed type}";
    g_string_append_printf(text, "%s::", name ? name : unnamed);
}

static bool has_scopes(Dwarf_Die *unit)
{
    Dwarf_Attribute value;
    Dwarf_Word language;
    if (dwarf_formudata(dwarf_attr(unit, DW_AT_language, &value), &language) != 0)
        return true;
    return language != DW_LANG_C89 && language != DW_LANG_C && language != DW_LANG_C99 &&
           language != DW_LANG_C11 && language != DW_LANG_Mips_Assembler;
}

static const char *qualify(struct dwarf_names *names, Dwarf_Die *function, unsigned depth)
{
    struct identity identity = identify(names->file, function);
    // In C it is an assembler label, such as __GI___libc_read.
    if (identity.linkage && function_name_is_mangled(identity.linkage))
        return identity.linkage;
    const char *name = identity.name;
    Dwarf_Die declaration = identity.declaration, scope;
    if (!name || depth == MAX_REFERENCES || !dwarf_diecu(&declaration, &scope, NULL, NULL) ||
        !has_scopes(&scope))
        return name ? name : "";
    char *known = g_hash_table_lookup(names->qualified, declaration.addr);
    if (known)
        return known;
    // Holds its place, in case a damaged scope leads back here.
    g_hash_table_insert(names->qualified, declaration.addr, g_strdup(name));

    GString *text = g_string_new(NULL);
    for (unsigned step = 0; step < MAX_SCOPES && step_toward(names, &scope, &declaration) &&
                            scope.addr != declaration.addr;
         step++)
        append_scope(names, text, &scope, depth);
    if (strcmp(name, "operator()") == 0 && g_str_has_suffix(text->str, "{unnamed type}::"))
        g_string_append(g_string_truncate(text, text->len - strlen("unnamed type}::")),
                        "lambda}::");
    known = g_string_free(g_string_append(text, name), false);
    g_hash_table_insert(names->qualified, declaration.addr, known);
    return known;
}

const char *dwarf_names_get(struct dwarf_names *names, Dwarf_Die *function)
{
    return qualify(names, function, 0);
}
