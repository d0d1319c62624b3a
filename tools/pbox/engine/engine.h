/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The Supervisor's side of a container that an engine asks for.  Its session->box is a
 * struct container with no layers and no roles, whose SUT has the anchor for its init: an idle
 * process of the host's that keeps the network namespace in reach once PID 1 has ended.
 */
#ifndef PBOX_ENGINE_ENGINE_H
#define PBOX_ENGINE_ENGINE_H

#include "engine/pod.h"
#include "engine/terms.h"
#include "engine/ticket.h"
#include "foreign.h"
#include "session/container.h"

/**
 * struct overlay - the engine's, at a container's root
 * @upper: the folder of its changes, or NULL if that was not found
 * @work: its work folder, or NULL
 * @lowers: those that were found, topmost first, and then NULL
 * @whole: all of these were
 * @points: the paths on which something was mounted, and those above them, as a set
 */
struct overlay {
	char *upper, *work;
	char **lowers;
	bool whole;
	json_t *points;
};

/**
 * struct engine - one container
 * @call: the engine's "create"
 * @terms: its settings
 * @ticket: what the other verbs will know; the session's id and runtime are filled as it starts
 * @spec: its configuration, as the wrapped runtime is to have it
 * @original: the text of that, as the engine wrote it
 * @link: to the foster of PID 1, until that is up
 * @runtime_root: for runc, a mount of its state alone; or -1
 * @pid: PID 1
 * @ipc: the inode of its IPC namespace
 * @link_news: under "net: record", hears of its links; else NULL
 * @pod: those that share its network
 * @overlay: its root
 * @first: the request of PID 1's foster, while that lasts; or NULL
 * @started: the engine has let it run
 * @stop_window: an end before this monotonic time is put down to a signal from the engine
 * @signalled: the engine has stopped it, and may be waiting for the end with a time-out
 * @over: it has ended
 */
struct engine {
	struct invocation *call;
	struct terms terms;
	struct ticket ticket;
	json_t *spec;
	char *original;
	int link;
	int runtime_root;
	pid_t pid;
	ino_t ipc;
	struct mnl_socket *link_news;
	struct pod pod;
	struct overlay overlay;
	struct ward *first;
	bool started;
	uint64_t stop_window;
	bool signalled, over;
};

/* In supervisor.c, for a new child.  It answers the foster at @link. */
_Noreturn void engine_supervise(struct engine *engine, int link);
/* The link has a line each way in turn.  The first consumes @object; an error is a failure. */
int link_say(int link, json_t *object, struct pb_error *err);
int link_hear(int link, json_t **object, struct pb_error *err);

/* In adopt.c: makes a sandbox of the container, which has yet to run anything. */
int engine_adopt(struct container *box, struct pb_error *err);
/* Takes note of @what of the host's, if it is given and the host's file lets it; else refuses. */
int engine_allow_excess(struct container *box, const char *what, struct pb_error *err);

/* In exposure.c: refuses a container that has anything of pbox's own in its mounts. */
int exposure_check(const struct session *session, const struct pb_foreign *foreign,
		   struct pb_error *err);

/* In overlay.c.  A relative folder of the mount is looked for in those above @near. */
void overlay_find(struct overlay *overlay, const struct mount_entry *mount, const char *near);
void overlay_note_points(struct overlay *overlay, const struct mount_table *mounts);
/* For a container whose tasks are gone. */
void overlay_record(struct container *box);
void overlay_free(struct overlay *overlay);

/* In network.c.  The first comes before anything is made. */
int engine_network_check(struct container *box, struct pb_error *err);
/* Before the container is created, so it may change the configuration. */
int engine_network_plan(struct container *box, struct pb_error *err);
/* Once it is a sandbox with its rules, and before it runs. */
int engine_network_connect(struct container *box, struct pb_error *err);
/* As it is let run: Docker may have set its network up only now. */
int engine_network_start(struct container *box, struct pb_error *err);
/* Once it has ended, and before pod_claim(). */
void engine_network_inspect(struct container *box);
/* The host's file that is mounted at @path, if the engine made it for this container; or NULL. */
const char *engine_own_file(const struct engine *engine, const char *path);

/* In peers.c: sets the session's network and aliases, by the engine's names for the container. */
int peers_find(struct container *box, struct pb_error *err);
/* As member_enter(), if that found one. */
int peers_enter(struct container *box, struct pb_error *err);
/* The lines of a resolv.conf for Docker's --dns, to be freed; or NULL. */
char *peers_docker_resolvers(const struct engine *engine);

/* In recording.c.  The first starts the proxy, and adds to the configuration and the ticket. */
int recording_plan(struct container *box, struct pb_error *err);
int recording_check_links(const struct container *box, struct pb_error *err);
/* The second says whether a link but the proxy's may have been up since the first. */
int recording_watch_links(struct container *box, struct pb_error *err);
bool recording_saw_a_link(const struct container *box);

/* In ward.c: refuses a request of pbox-runtime's to any other kind of session. */
int engine_check_session(const struct session *session, struct pb_error *err);
/* The parts of struct tier that are about processes. */
int engine_prepare(struct exec *exec, struct pb_error *err);
int engine_launch(struct exec *exec, const int stdio[3], struct pb_error *err);
void engine_signal(struct exec *exec, int number);

#endif /* PBOX_ENGINE_ENGINE_H */
