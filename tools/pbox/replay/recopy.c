// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "control/remote.h"
#include "copy/wire.h"
#include "replay/body.h"
#include "replay/field.h"
#include "replay/recopy.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/stored.h"

/**
 * struct sender - the host's end of a copy inward
 * @transcript: the record
 * @link: to the Supervisor
 * @data: the stream of the files' bytes
 * @depth: how many folders are open
 * @packet: the next one
 */
struct sender {
	const struct transcript *transcript;
	int link;
	struct body data;
	unsigned int depth;
	struct copy_packet packet;
};

static int put(struct sender *sender, enum copy_type type, uint64_t offset, size_t len,
	       struct pb_error *err)
{
	sender->packet.header.type = type;
	sender->packet.header.offset = offset;
	return copy_put(sender->link, &sender->packet.header, sender->packet.data, len, err);
}

static int close_folders(struct sender *sender, unsigned int depth, struct pb_error *err)
{
	int ret = 0;

	for (; !ret && sender->depth > depth; sender->depth--)
		ret = put(sender, COPY_FOLDER_END, 0, 0, err);
	return ret;
}

static int put_data(struct sender *sender, uint64_t from, uint64_t to, struct pb_error *err)
{
	for (ssize_t got; from < to; from += got) {
		got = body_read(&sender->data, sender->packet.data, MIN(to - from, COPY_CHUNK), err);
		if (!got)
			return pb_fail(err, EBADMSG, "the record lacks some of the copy's data");
		if (got < 0 || put(sender, COPY_DATA, from, got, err))
			return -err->code;
	}
	return 0;
}

static int put_contents(struct sender *sender, const json_t *file, const struct marks *holes,
			struct pb_error *err)
{
	uint64_t at = 0, size = field_count(file, "size");

	for (size_t i = 0; i < holes->count; i++) {
		__autojson json_t *hole = NULL;

		if (transcript_load(sender->transcript, &holes->all[i], &hole, err) ||
		    put_data(sender, at, field_count(hole, "start"), err))
			return -err->code;
		at = field_count(hole, "start") + field_count(hole, "length");
	}
	if (put_data(sender, at, size, err))
		return -err->code;
	if (json_object_get(file, "truncated"))
		return pb_fail(err, EIO, "the recorded copy failed here");
	return put(sender, COPY_FILE_END, size, 0, err);
}

/* The receiver refuses a name that leads out of its folder, as it would from "pbox cp". */
static int put_entry(struct sender *sender, const json_t *entry, const struct marks *holes,
		     struct pb_error *err)
{
	enum copy_type type = field_is(entry, "kind", "folder") ? COPY_FOLDER :
			      field_is(entry, "kind", "file") ? COPY_FILE :
			      field_is(entry, "kind", "symlink") ? COPY_LINK : COPY_SKIPPED;
	__autofree char *detail = field_string(entry, type == COPY_LINK ? "target" : "reason");
	bool top = field_is(entry, "path", ".");
	__autofree char *path = field_string(entry, top ? "name" : "path");
	const char *name = path;
	unsigned int depth = !top;
	int len, ret;

	if (!path || strlen(path) >= PATH_MAX || strlen(detail ?: "") >= PATH_MAX)
		return field_malformed(entry, "path", err);
	for (const char *slash; !top && (slash = strchr(name, '/')); name = slash + 1)
		depth++;
	if (close_folders(sender, depth, err))
		return -err->code;
	sender->depth += type == COPY_FOLDER;
	sender->packet.header.mode = field_count(entry, "mode") & ACCESSPERMS;
	len = snprintf(sender->packet.data, COPY_CHUNK, "%s%c%s", name, '\0', detail ?: "");
	ret = put(sender, type, 0, len, err);
	return ret || type != COPY_FILE ? ret : put_contents(sender, entry, holes, err);
}

static int put_all(struct sender *sender, const struct strand *copy, struct pb_error *err)
{
	const struct marks *entries = &copy->parts[PART_ENTRIES];
	struct marks holes = { .all = entries->all };
	__autojson json_t *end = NULL;

	for (size_t i = 0; i < entries->count; i++) {
		__autojson json_t *event = NULL;

		if (transcript_load(sender->transcript, &entries->all[i], &event, err))
			return -err->code;
		if (field_is(event, "type", "copy_hole")) {
			holes.count++;
			continue;
		}
		if (put_entry(sender, event, &holes, err))
			return -err->code;
		holes = (struct marks){ .all = entries->all + i + 1 };
	}
	if (transcript_load(sender->transcript, &copy->last, &end, err))
		return -err->code;
	if (!field_is(end, "outcome", "copied"))
		return pb_fail(err, EIO, "the recorded copy failed here");
	return close_folders(sender, 0, err) ?: put(sender, COPY_END, 0, 0, err);
}

static void send_copy(int link, const struct transcript *transcript, const struct strand *copy)
{
	__autofree struct sender *sender = xnew(struct sender);
	struct pb_error err;

	sender->transcript = transcript;
	sender->link = link;
	sender->data = body_of(transcript, &copy->parts[PART_DATA]);
	sender->data.pins = true;
	if (put_all(sender, copy, &err))
		copy_put_failure(link, &err);
	body_close(&sender->data);
}

static void drop_copy(int link)
{
	__autofree struct copy_packet *packet = xnew(struct copy_packet);
	struct pb_error err;

	while (!copy_get(link, packet, &err)) {
		if (packet->header.type == COPY_END) {
			copy_put(link, &(struct copy_header){ .type = COPY_DONE }, NULL, 0, &err);
			return;
		}
	}
}

static json_t *make_request(const json_t *event)
{
	__autofree char *path = field_string(event, "path"), *user = field_user(event);

	return json_pack("{sb,sb,so,so,so,sb,sI}", "inward", field_is(event, "direction", "in"),
			 "one_file", field_is(event, "host_path", "-"), "here", stored_string("/"),
			 "path", stored_string(path), "user", stored_string(user),
			 "parents", json_is_true(json_object_get(event, "parents")),
			 "max_size", (json_int_t)field_count(event, "max_size"));
}

/* The Supervisor's other descriptors would keep its commands' input from ending. */
static void close_others(const struct transcript *transcript)
{
	int last = MAX(transcript->folder, transcript->log);

	for (int fd = STDERR_FILENO + 1; fd < last; fd++) {
		if (fd != transcript->folder && fd != transcript->log)
			close(fd);
	}
	closefrom(last + 1);
}

/* How the copy went is for the Supervisor to record. */
static void play_host(const char *session, const struct index *index, const json_t *event)
{
	const struct strand *copy = &index->copies.all[field_count(event, "copy") - 1];
	struct remote remote = REMOTE_INIT;
	struct pb_error err;
	json_t *totals;
	int link[2];

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	close_others(index->transcript);
	if (remote_open(session, &remote, &err) ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, link) ||
	    remote_request(&remote, "copy", make_request(event), &link[1], 1, &err))
		return;
	close(link[1]);
	if (field_is(event, "direction", "in"))
		send_copy(link[0], index->transcript, copy);
	else
		drop_copy(link[0]);
	close(link[0]);
	remote_receive(&remote, &totals, &err);
}

int recopy(struct session *session, const struct index *index, const json_t *event,
	   struct pb_error *err)
{
	uint64_t number = field_count(event, "copy");
	struct child child = {};
	pid_t pid;

	if (number != session->copies + 1 || number > index->copies.count)
		return pb_fail(err, EBUSY, "another copy has taken its number");
	pid = fork();
	if (pid < 0)
		return pb_fail_errno(err, "cannot start the copy");
	if (!pid) {
		play_host(session->record.id, index, event);
		_exit(EXIT_SUCCESS);
	}
	loop_watch(session->loop, &child, pid);
	while (child.running) {
		if (session->reason || session->loop->signals)
			kill(pid, SIGKILL);
		loop_wait(session->loop, FOREVER);
	}
	if (session->copies < number)
		return pb_fail(err, EINVAL, "the session refused it, for its user or its path");
	return 0;
}
