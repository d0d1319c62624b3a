/* SPDX-License-Identifier: GPL-2.0 */
/* Driving an OCI runtime by its command line. */
#ifndef PBOX_RUNTIME_H
#define PBOX_RUNTIME_H

#include <jansson.h>

#include "session/loop.h"

enum runtime_kind {
	RUNTIME_CRUN,
	RUNTIME_RUNC,
	RUNTIME_RUNSC,		/* its processes are gVisor's, and not the commands */
	RUNTIME_UNKNOWN,	/* driven as runc is */
};

/**
 * struct runtime - one container
 * @loop: reaps the runtime and what it leaves
 * @program: the runtime's path
 * @kind: which runtime that is
 * @root: its state folder, which all sessions share so that it compiles seccomp once
 * @bundle: the container's folder
 * @id: the container's name
 */
struct runtime {
	struct loop *loop;
	char *program;
	enum runtime_kind kind;
	char *root;
	char *bundle;
	const char *id;
};

/**
 * struct runtime_call - one run of the runtime
 * @child: its process
 * @log: a pipe with its errors, and those of its process up to that one's execve()
 * @error: the first of them that has been read, or NULL
 * @pid_file: where it names the process that it leaves
 * @process_file: describes that process, or NULL
 * @console: set by the caller if it gets a terminal: the socket for the master
 */
struct runtime_call {
	struct child child;
	int log;
	char *error;
	char *pid_file;
	char *process_file;
	const char *console;
};

void runtime_free(struct runtime *runtime);

/* Consumes @spec.  @init is then watched, and has yet to run anything. */
int runtime_create(struct runtime *runtime, json_t *spec, struct child *init, struct pb_error *err);
int runtime_start(struct runtime *runtime, struct pb_error *err);
/*
 * Consumes @process, and starts it in the child @cgroup.  When call->child has
 * ended, loop_adopt() must follow, with runtime_call_pid().
 */
int runtime_exec(struct runtime *runtime, json_t *process, const char *cgroup, const int stdio[3],
		 struct runtime_call *call, struct pb_error *err);
pid_t runtime_call_pid(const struct runtime_call *call);
/* Reads what is in the log now.  Returns true if nothing more can come. */
bool runtime_call_read(struct runtime_call *call);
void runtime_call_free(struct runtime_call *call);
/* The errno of the execve(), or of the search for the program, that @error is about; or 0. */
int runtime_exec_errno(const char *error);

/* Drops the runtime's state of a container that has no processes left. */
int runtime_forget(const char *id, struct pb_error *err);

#endif /* PBOX_RUNTIME_H */
