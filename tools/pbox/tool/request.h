/* SPDX-License-Identifier: GPL-2.0 */
/* The line with which a Harness asks for a tool.  Its bytes are hostile. */
#ifndef PBOX_TOOL_REQUEST_H
#define PBOX_TOOL_REQUEST_H

#include "session/config.h"

#define TOOL_PROTOCOL		1
#define TOOL_LINE_MAX		(128 << 10)
#define TOOL_WORDS_MAX		4096
/* Of its input; and of each of its outputs, as much as the caller is given. */
#define TOOL_STREAM_MAX		(4 << 20)

/**
 * struct tool_request - what it says
 * @argv: the words
 * @config: the settings, in its @exec alone
 * @input_len: how many bytes of input follow the line
 */
struct tool_request {
	char **argv;
	struct config config;
	size_t input_len;
};

/* Takes a zeroed @request, which needs tool_request_free() whatever the result. */
int tool_request_parse(struct tool_request *request, const char *line, size_t len,
		       struct pb_error *err);
/* Refuses, with EPERM, one that asks for more than the @session gives a tool in @granted. */
int tool_request_check(const struct tool_request *request, const struct exec_config *granted,
		       const struct config *session, struct pb_error *err);
void tool_request_free(struct tool_request *request);

#endif /* PBOX_TOOL_REQUEST_H */
