// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "cmd/changes.h"
#include "evidence/evidence.h"
#include "session/fs.h"
#include "text.h"

json_t *change_to_json(enum change_kind kind, mode_t type, const char *path)
{
	char letter = (char)kind;

	return evidence_with_string(json_pack("{ss#,ss}", "change", &letter, 1,
					      "type", node_type_name(type)), "path", path);
}

void change_put_line(enum change_kind kind, const char *path)
{
	printf("%c ", kind);
	pb_put_escaped(stdout, path, strlen(path));
	putchar('\n');
}

void change_remark(const char *what, const char *path, const char *why)
{
	fprintf(stderr, "pbox: %s ", what);
	pb_put_escaped(stderr, path, strlen(path));
	fprintf(stderr, ": %s\n", why);
}

void change_omitted(const char *path, const char *reason, bool fault, void *status)
{
	change_remark("left out", path, reason);
	if (fault)
		*(int *)status = EXIT_FAILURE;
}

void change_explain_writable(const struct changes *changes, size_t layer)
{
	const char *source = changes->layout.layers[layer].source;
	const char *path = changes->views[layer].path;

	if (changes->layout.layers[layer].kind != LAYER_WRITABLE)
		return;
	fputs("pbox: not listed: changes below ", stderr);
	pb_put_escaped(stderr, path, strlen(path));
	fputs(" went straight to the host's ", stderr);
	pb_put_escaped(stderr, source, strlen(source));
	fputs("; the evidence has them as file events\n", stderr);
}

int change_parse_path(const char *text, char **path, struct pb_error *err)
{
	*path = *text == '/' ? path_clean(text) : NULL;
	if (*path)
		return 0;
	return pb_fail_usage(err, "'%s' is no path inside the sandbox; %s", text,
			     "give it as 'pbox diff' does, from / and without '..'");
}
