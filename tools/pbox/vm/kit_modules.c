// SPDX-License-Identifier: GPL-2.0
/*
 * The kernel's modules that a guest loads, from depmod's lists.  modprobe would heed the host's
 * own blacklists and options, and then no other host could make the same kit.
 */
#include <fnmatch.h>
#include <string.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "vm/kit.h"

#define LIST_MAX	(64 << 20)
/* Their names begin with three digits. */
#define MODULES_MAX	1000

static const char *const for_link[] = {
	"virtio_mmio", "virtio_pci", "vmw_vsock_virtio_transport", NULL
};

/* ext4 asks for its checksum by name, and the guest has no modprobe. */
static const char *const for_sandbox[] = {
	"virtio_blk", "crc32c_generic", "ext4", "overlay", "veth", NULL
};

/**
 * struct modules - a choice being made
 * @plan: gets them
 * @folder: the release's
 * @needs: its modules.dep, where a line is "PATH: PATH..."
 * @built_in: its modules.builtin, where a line is a path
 * @form: of those that are added now
 * @count: how many have been added
 */
struct modules {
	struct kit_plan *plan;
	const char *folder;
	char *needs;
	char *built_in;
	enum kit_form form;
	unsigned int count;
};

static char *read_list(const char *folder, const char *name, struct pb_error *err)
{
	__autofree char *path = path_join(folder, name);
	char *list = read_file(AT_FDCWD, path, LIST_MAX);

	if (!list)
		pb_fail(err, errno, "cannot read %s: %m; run 'depmod %s'", path, basename(folder));
	return list;
}

static const char *next_line(const char *line)
{
	line = strchrnul(line, '\n');
	return line + !!*line;
}

/* A dash in a file's name stands for an underscore. */
static bool is_named(const char *file, const char *name)
{
	for (; *name; file++, name++) {
		if (*file != *name && !(*file == '-' && *name == '_'))
			return false;
	}
	return !strncmp(file, ".ko", strlen(".ko"));
}

static const char *find_line(const char *list, const char *name)
{
	for (const char *line = list; *line; line = next_line(line)) {
		const char *slash = memrchr(line, '/', strcspn(line, ":\n"));

		if (is_named(slash ? slash + 1 : line, name))
			return line;
	}
	return NULL;
}

static char *path_in(const char *folder, const char *line)
{
	return xasprintf("%s/%.*s", *line == '/' ? "" : folder, (int)strcspn(line, "\n :"), line);
}

char *kit_installed_module(const char *modules)
{
	struct pb_error ignored;
	__autofree char *needs = read_list(modules, "modules.dep", &ignored);
	const char *line = needs ? find_line(needs, "pbox") : NULL;

	return line ? path_in(modules, line) : NULL;
}

static int add_file(struct modules *modules, const char *stage, const char *word,
		    struct pb_error *err)
{
	__autofree char *source = path_in(modules->folder, word);
	const char *file = basename(source);
	struct kit_plan *plan = modules->plan;

	for (size_t i = 0; i < plan->count; i++) {
		if (!strcmp(plan->files[i].source, source))
			return 0;
	}
	if (modules->count == MODULES_MAX)
		return pb_fail(err, E2BIG, "the guest would need over %d modules", MODULES_MAX);
	return kit_plan_add(plan, xasprintf("%s/%03u-%.*s.ko", stage, modules->count++,
					    (int)strcspn(file, "."), file),
			    source, modules->form, err);
}

/* A line has all that its module needs, and is loaded from its end. */
static int add_module(struct modules *modules, const char *stage, const char *name,
		      struct pb_error *err)
{
	const char *line = find_line(modules->needs, name);

	if (!line && find_line(modules->built_in, name))
		return 0;
	if (!line)
		return pb_fail(err, ENOENT, "kernel %s has no module %s, which a guest needs; %s",
			       modules->plan->release, name, "name another with --kernel");
	for (const char *at = strchrnul(line, '\n') - 1; at > line; at--) {
		if (at[-1] == ' ' && *at != ' ' && add_file(modules, stage, at, err))
			return -err->code;
	}
	return add_file(modules, stage, line, err);
}

static int add_modules(struct modules *modules, const char *stage, const char *const *names,
		       struct pb_error *err)
{
	for (; *names; names++) {
		if (add_module(modules, stage, *names, err))
			return -err->code;
	}
	return 0;
}

static bool matches(const char *pattern, char *const *aliases)
{
	for (; *aliases; aliases++) {
		if (!fnmatch(pattern, *aliases, 0))
			return true;
	}
	return false;
}

/* A line of modules.alias is "alias PATTERN MODULE". */
static int add_drivers(struct modules *modules, char *const *aliases, struct pb_error *err)
{
	__autofree char *list = read_list(modules->folder, "modules.alias", err);
	char *rest = list;

	if (!list)
		return -err->code;
	/* A driver may have a use for its BTF. */
	modules->form = KIT_MODULE;
	for (char *line; (line = strsep(&rest, "\n"));) {
		const char *keyword = strsep(&line, " "), *pattern = strsep(&line, " ");

		if (line && !strcmp(keyword, "alias") && matches(pattern, aliases) &&
		    add_module(modules, KIT_MODULES_DEVICES, line, err))
			return -err->code;
	}
	return 0;
}

int kit_plan_modules(struct kit_plan *plan, const struct kit_sources *sources,
		     struct pb_error *err)
{
	const char *folder = sources->modules;
	__autofree char *needs = read_list(folder, "modules.dep", err);
	__autofree char *built_in = needs ? read_list(folder, "modules.builtin", err) : NULL;
	struct modules modules = { plan, folder, needs, built_in, KIT_TRIMMED_MODULE, 0 };

	if (!built_in)
		return -err->code;
	return add_modules(&modules, KIT_MODULES_LINK, for_link, err) ?:
	       add_modules(&modules, KIT_MODULES_SANDBOX, for_sandbox, err) ?:
	       (sources->aliases ? add_drivers(&modules, sources->aliases, err) : 0);
}
