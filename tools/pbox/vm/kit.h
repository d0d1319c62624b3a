/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The kit: the kernel and initramfs that a guest boots.  Both are made of the host's files, and
 * their bytes depend on nothing but the contents of those.
 */
#ifndef PBOX_VM_KIT_H
#define PBOX_VM_KIT_H

#include <jansson.h>

#include "evidence/digest.h"
#include "session/leftovers.h"
#include "session/runtime.h"
#include "vm/kit_layout.h"
#include "vm/vm.h"

#define KIT_KERNEL	"vmlinux"
#define KIT_INITRAMFS	"initramfs"
/* Of each file that goes in, before and after it is decompressed. */
#define KIT_FILE_MAX	(1U << 30)
/* So many kernels and initramfs are cached, and 'gc' drops one that has been idle for so long. */
#define KIT_CACHED_MAX	8
#define KIT_IDLE_DAYS	7

/**
 * struct kit_sources - the host's files
 * @release: of the kernel
 * @image: its bzImage
 * @modules: its folder of modules
 * @module: pbox.ko for it
 * @agent: pbox-guest
 * @runtime: crun or runc
 * @runc: it is the second
 * @init: catatonit
 * @aliases: the modalias of each device that is passed through; NULL-terminated, or NULL
 * @nr_aliases: how many
 */
struct kit_sources {
	char *release;
	char *image;
	char *modules;
	char *module;
	char *agent;
	char *runtime;
	bool runc;
	char *init;
	char **aliases;
	size_t nr_aliases;
};

enum kit_form {
	KIT_AS_IS,
	KIT_MODULE,		/* decompressed */
	KIT_TRIMMED_MODULE,	/* and without debugging data, build id and signature */
	KIT_TRIMMED_PROGRAM,	/* likewise */
};

struct kit_file {
	char *name;		/* in the initramfs, with no leading slash */
	char *source;
	enum kit_form form;
};

struct kit_plan {
	const char *release;
	struct kit_file *files;
	size_t count;
};

struct kit_bytes {
	char *data;
	size_t len;
};

/* For @release and @runtime, each of which may be NULL for the default. */
int kit_find(struct kit_sources *sources, struct loop *loop, const char *release,
	     const char *runtime, struct pb_error *err);
void kit_add_alias(struct kit_sources *sources, const char *alias);
void kit_sources_free(struct kit_sources *sources);
/*
 * Puts KIT_KERNEL and KIT_INITRAMFS in @dir, unless that is -1, and adds "kernel", "initramfs"
 * and "module" to @record.  Without @cached, it neither reads nor writes the state folder.
 */
int kit_build(const struct kit_sources *sources, bool cached, int dir, json_t *record,
	      struct pb_error *err);

/* Lists the initramfs, in the order of the names. */
int kit_plan(struct kit_plan *plan, const struct kit_sources *sources, struct pb_error *err);
/* Consumes @name. */
int kit_plan_add(struct kit_plan *plan, char *name, const char *source, enum kit_form form,
		 struct pb_error *err);
int kit_plan_modules(struct kit_plan *plan, const struct kit_sources *sources,
		     struct pb_error *err);
void kit_plan_free(struct kit_plan *plan);
/* The pbox.ko that is installed in the folder @modules, or NULL.  Free it. */
char *kit_installed_module(const char *modules);

/* Writes to @out, and adds "sha256" and what else it knows to @facts. */
typedef int kit_write_fn(const void *arg, int out, json_t *facts, struct pb_error *err);
/* The first takes the path of a bzImage, and the second a plan. */
kit_write_fn kit_write_kernel, kit_write_initramfs;

/* These two fail if the file is not ELF of their kind. */
int kit_trim_module(struct kit_bytes *file, const char *release, struct pb_error *err);
int kit_trim_program(struct kit_bytes *file, struct pb_error *err);
bool kit_has_pvh_entry(const struct kit_bytes *file);

/**
 * struct kit_item - the kernel or the initramfs
 * @name: of its file
 * @inputs: all that its bytes depend on, beside the program that writes them
 * @write: makes it
 * @arg: for that
 */
struct kit_item {
	const char *name;
	const struct kit_plan *inputs;
	kit_write_fn *write;
	const void *arg;
};

/* Makes @item unless it is cached, and puts it in @dir unless that is -1.  Release @facts. */
int kit_cache_get(const struct kit_item *item, int dir, json_t **facts, struct pb_error *err);
/* Drops what is half made or idle. */
void kit_cache_sweep(leftover_fn report, void *arg);

#endif /* PBOX_VM_KIT_H */
