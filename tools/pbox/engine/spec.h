/* SPDX-License-Identifier: GPL-2.0 */
/* An engine's OCI configuration: what pbox refuses in it, and what it changes. */
#ifndef PBOX_ENGINE_SPEC_H
#define PBOX_ENGINE_SPEC_H

#include <jansson.h>
#include <stdint.h>

#include "error.h"

#define SPEC_FILE	"config.json"
#define SPEC_SIZE_MAX	(2 << 20)

/* As in struct config, but each is 0 if there is none. */
struct ceilings {
	uint64_t memory, pids, cpu_quota;
};

/* An object, whose integers may have 64 bits.  @text, if it is given, gets the file; free it. */
int spec_read(const char *path, json_t **doc, char **text, struct pb_error *err);
int spec_parse(const char *text, json_t **doc, struct pb_error *err);
/* The reverse, to be freed. */
char *spec_format(const json_t *doc);
/* The same in a file in memory, which a child can read at @path until the result is closed. */
int spec_offer(const json_t *doc, char **path, struct pb_error *err);

/* Its entry in linux.namespaces, or NULL. */
json_t *spec_namespace(const json_t *spec, const char *type);
const char *spec_annotation(const json_t *spec, const char *name);

/* Refuses what cannot be a sandbox, and gives the rest pbox's second layer. */
int spec_harden(json_t *spec, const struct ceilings *ceilings, struct pb_error *err);
/* The part of that for one process. */
int spec_harden_process(json_t *process, struct pb_error *err);
/* For a @process that has passed that: each of @pairs takes the place of any with its name. */
void spec_put_env(json_t *process, const json_t *pairs);
/* What spec_harden() does to the resources.  Those of an @update leave alone what they do not name. */
int spec_limit(json_t *resources, const struct ceilings *ceilings, bool update,
	       struct pb_error *err);
/* For a hardened @spec with a ceiling on memory, whose cgroup is a unit of systemd's. */
void spec_keep_from_swap(json_t *spec);

/* What of the host's would leave @process of @spec uncontained, to be freed; or NULL. */
char *spec_excess(const json_t *spec, const json_t *process);

#endif /* PBOX_ENGINE_SPEC_H */
