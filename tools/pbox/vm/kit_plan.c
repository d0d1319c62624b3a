// SPDX-License-Identifier: GPL-2.0
/* What goes in the initramfs. */
#include <string.h>

#include "session/alloc.h"
#include "session/config.h"
#include "session/fs.h"
#include "session/linked.h"
#include "text.h"
#include "vm/kit.h"

#define C_LIBRARY	"libc.so.6"

static bool is_same_file(const char *one, const char *other)
{
	__autofree char *first = realpath(one, NULL), *second = realpath(other, NULL);

	return first && second && !strcmp(first, second);
}

int kit_plan_add(struct kit_plan *plan, char *name, const char *source, enum kit_form form,
		 struct pb_error *err)
{
	__autofree char *given = name;
	const char *relative = name + strspn(name, "/");

	if (!pb_utf8_valid(name, strlen(name)))
		return pb_fail(err, EILSEQ, "the name of %s is not UTF-8", source);
	for (size_t i = 0; i < plan->count; i++) {
		const struct kit_file *file = &plan->files[i];

		if (strcmp(file->name, relative) != 0)
			continue;
		if (is_same_file(file->source, source))
			return 0;
		return pb_fail(err, EEXIST, "the guest would need both %s and %s as /%s",
			       file->source, source, relative);
	}
	plan->files = xgrow(plan->files, plan->count, sizeof(*plan->files));
	plan->files[plan->count++] = (struct kit_file) { xstrdup(relative), xstrdup(source), form };
	return 0;
}

/* The guest has no ld.so.cache, and the one folder that a loader surely searches is libc's. */
static char *library_folder(char *const *paths)
{
	for (; *paths; paths++) {
		if (!strcmp(basename(*paths), C_LIBRARY))
			return must(strndup(*paths, strlen(*paths) - strlen("/" C_LIBRARY)));
	}
	return xstrdup("/lib");
}

static int add_program(struct kit_plan *plan, const char *name, const char *program,
		       enum kit_form form, struct pb_error *err)
{
	__autofree char *loader = NULL, *folder = NULL;
	char **paths;
	int ret;

	if (kit_plan_add(plan, xstrdup(name), program, form, err) ||
	    linked_loader(program, &loader, err) || linked_files(program, &paths, err))
		return -err->code;
	folder = library_folder(paths);
	ret = 0;
	for (char **path = paths; !ret && *path; path++) {
		__autofree char *inside = loader && !strcmp(*path, loader) ? xstrdup(loader) :
					  path_join(folder, basename(*path));
		char *clean = path_clean(inside);

		ret = clean ? kit_plan_add(plan, clean, *path, KIT_AS_IS, err) :
		      pb_fail(err, ELIBACC, "a guest cannot use the C library of %s", program);
	}
	strings_free(paths);
	return ret;
}

static int compare_names(const void *a, const void *b)
{
	return strcmp(((const struct kit_file *)a)->name, ((const struct kit_file *)b)->name);
}

int kit_plan(struct kit_plan *plan, const struct kit_sources *sources, struct pb_error *err)
{
	const char *runtime = sources->runc ? KIT_PROGRAMS "/runc" : KIT_PROGRAMS "/crun";

	plan->release = sources->release;
	if (add_program(plan, "/init", sources->agent, KIT_TRIMMED_PROGRAM, err) ||
	    add_program(plan, runtime, sources->runtime, KIT_AS_IS, err) ||
	    add_program(plan, KIT_PROGRAMS "/catatonit", sources->init, KIT_AS_IS, err) ||
	    kit_plan_add(plan, xstrdup(KIT_OWN_MODULE_PATH), sources->module, KIT_TRIMMED_MODULE,
			 err) ||
	    kit_plan_modules(plan, sources, err))
		return -err->code;
	qsort(plan->files, plan->count, sizeof(*plan->files), compare_names);
	return 0;
}

void kit_plan_free(struct kit_plan *plan)
{
	for (size_t i = 0; i < plan->count; i++) {
		free(plan->files[i].name);
		free(plan->files[i].source);
	}
	free(plan->files);
}
