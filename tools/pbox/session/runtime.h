/* SPDX-License-Identifier: GPL-2.0 */
/* Driving an OCI runtime by its command line. */
#ifndef PBOX_RUNTIME_H
#define PBOX_RUNTIME_H

#include <jansson.h>

#include "session/ids.h"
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
 * @version: the first line of its --version, or NULL if it was not asked
 * @root: its state folder.  All sessions share crun's, so that it compiles seccomp once.
 * @bundle: the container's folder
 * @id: the container's name
 * @ids: its users
 * @netns: its network namespace, if the runtime is not to make one; or -1
 */
struct runtime {
	struct loop *loop;
	char *program;
	enum runtime_kind kind;
	char *version;
	char *root;
	char *bundle;
	const char *id;
	const struct ids *ids;
	int netns;
};

/**
 * struct runtime_call - one run of the runtime
 * @child: its process
 * @log: a pipe with its errors, and those of its process up to that one's execve()
 * @error: the first of them that has been read, or NULL
 * @pid_file: where it names the process that it leaves
 * @inner_pid_file: where gVisor names the command itself, or NULL
 * @process_file: describes the command, or NULL
 * @console: set by the caller if it gets a terminal: the socket for the master
 */
struct runtime_call {
	struct child child;
	int log;
	char *error;
	char *pid_file;
	char *inner_pid_file;
	char *process_file;
	const char *console;
};

/* Finds @program, a path or a name, and asks it what it is. */
int runtime_choose(struct runtime *runtime, const char *program, struct pb_error *err);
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
/* For gVisor, where the host's process only waits for the command that @call started. */
void runtime_signal(struct runtime *runtime, const struct runtime_call *call, int number);
pid_t runtime_call_pid(const struct runtime_call *call);
/* Reads what is in the log now.  Returns true if nothing more can come. */
bool runtime_call_read(struct runtime_call *call);
void runtime_call_free(struct runtime_call *call);
/* The errno of the execve(), or of the search for the program, that @error is about; or 0. */
int runtime_exec_errno(const char *error);

/* Drops the runtime's state of a container that has no processes left. */
int runtime_forget(const char *id, struct pb_error *err);

#endif /* PBOX_RUNTIME_H */
