// SPDX-License-Identifier: GPL-2.0
/* The Unix sockets of Firecracker and Cloud Hypervisor: one for HTTP, and one to the guest. */
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "session/alloc.h"
#include "session/fs.h"
#include "vm/vmm.h"

#define API_PAUSE	(2 * MSEC)
#define REPLY_MAX	8192
#define REASON_MAX	400
#define LENGTH_FIELD	"\r\nContent-Length:"
/* "OK ", a port and a newline. */
#define ACK_MAX		14
#define DIGITS		"0123456789"

static const char *title_of(const struct vm *vm)
{
	return vm->vmm->binary.backend->title;
}

/*
 * The VMM owns the folder, and a symlink there would have root connect to a socket of the host.
 * Returns -EAGAIN while nothing listens.
 */
static int connect_to(struct vm *vm, const char *name, struct pb_error *err)
{
	__autoclose int file = open_beneath(vm_jail_folder(vm), name, O_PATH);
	struct sockaddr_un addr = { .sun_family = AF_UNIX };
	struct stat st;
	int fd;

	if (file < 0 && errno == ENOENT)
		return -EAGAIN;
	if (file < 0 && errno != ELOOP)
		return pb_fail_errno(err, "cannot open %s/%s", vm->path, name);
	if (file < 0 || fstat(file, &st) || !S_ISSOCK(st.st_mode))
		return pb_fail(err, ENOTSOCK, "%s put something other than a socket at %s",
			       title_of(vm), name);
	fd_path(file, addr.sun_path);
	fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (fd >= 0 && !connect(fd, (struct sockaddr *)&addr, sizeof(addr)))
		return fd;
	close_fd(&fd);
	if (errno == ECONNREFUSED || errno == EAGAIN)
		return -EAGAIN;
	return pb_fail_errno(err, "cannot connect to %s", title_of(vm));
}

/* A peer that has gone is no failure here: the reading that follows tells. */
static int send_text(struct vm *vm, int fd, const char *text, struct pb_error *err)
{
	while (*text) {
		ssize_t len = send(fd, text, strlen(text), MSG_NOSIGNAL);

		if (len >= 0)
			text += len;
		else if (errno != EAGAIN)
			break;
		else if (vmm_wait(vm, fd, EV_WRITE, FOREVER, err) < 0)
			return -err->code;
	}
	return 0;
}

/* Returns how many bytes came, and 0 once none can. */
static int receive(struct vm *vm, int fd, char *data, size_t size, struct pb_error *err)
{
	ssize_t len;

	while ((len = read(fd, data, size)) < 0 && errno == EAGAIN) {
		if (vmm_wait(vm, fd, EV_READ, FOREVER, err) < 0)
			return -err->code;
	}
	return len < 0 ? 0 : (int)len;
}

/* The body, if all of it is among the @len bytes of the string @reply. */
static const char *whole_body(const char *reply, size_t len)
{
	const char *end = strstr(reply, "\r\n\r\n"), *field = strcasestr(reply, LENGTH_FIELD);
	size_t length = 0;

	if (!end)
		return NULL;
	if (field && field < end)
		length = strtoull(field + strlen(LENGTH_FIELD), NULL, 10);
	end += 4;
	return length <= len - (end - reply) ? end : NULL;
}

/* Firecracker gives an object with a message, and Cloud Hypervisor a list of causes. */
static int refusal(struct vm *vm, const char *path, const char *status, const char *body,
		   struct pb_error *err)
{
	__autojson json_t *doc = json_loads(body, 0, NULL);
	const json_t *reason = json_object_get(doc, "fault_message") ?:
			       json_array_get(doc, json_array_size(doc) - 1);

	return pb_fail(err, EIO, "%s refused PUT %s with status %.3s: %.*s", title_of(vm), path,
		       status, REASON_MAX,
		       json_string_value(reason) ?: *body ? body : "it gave no reason");
}

static int read_reply(struct vm *vm, int fd, const char *path, struct pb_error *err)
{
	char reply[REPLY_MAX + 1] = "";
	const char *status = reply + strlen("HTTP/1.1 "), *body;
	size_t len = 0;

	while (!(body = whole_body(reply, len))) {
		int got;

		if (len == REPLY_MAX)
			return pb_fail(err, EMSGSIZE, "%s answered PUT %s with more than %d bytes",
				       title_of(vm), path, REPLY_MAX);
		got = receive(vm, fd, reply + len, REPLY_MAX - len, err);
		/* If it is ending, that says more. */
		if (got < 0 || (!got && vmm_wait(vm, -1, 0, vm->vmm->end_limit, err) < 0))
			return -err->code;
		if (!got)
			return pb_fail(err, ECONNRESET, "%s hung up on PUT %s", title_of(vm), path);
		len += got;
	}
	if (strncmp(reply, "HTTP/1.", strlen("HTTP/1.")) != 0 || status[-1] != ' ' ||
	    strspn(status, DIGITS) != 3)
		return pb_fail(err, EPROTO, "%s did not answer PUT %s in HTTP", title_of(vm), path);
	return strncmp(status, "204", 3) ? refusal(vm, path, status, body, err) : 0;
}

static void record_request(struct vmm *vmm, const char *path, json_t *body)
{
	if (!json_object_get(vmm->record, "requests"))
		xjson_set(vmm->record, "requests", json_array());
	xjson_append(json_object_get(vmm->record, "requests"),
		     json_pack("{ss,ss,so?}", "method", "PUT", "path", path, "body", body));
}

int vmm_put(struct vm *vm, const char *path, json_t *body, struct pb_error *err)
{
	__autofree char *text = body ? must(json_dumps(body, JSON_COMPACT)) : xstrdup("");
	__autofree char *request = NULL;
	__autoclose int fd = -1;

	request = xasprintf("PUT %s HTTP/1.1\r\nHost: localhost\r\n%sContent-Length: %zu\r\n\r\n%s",
			    path, body ? "Content-Type: application/json\r\n" : "", strlen(text),
			    text);
	record_request(vm->vmm, path, body);
	while ((fd = connect_to(vm, VMM_API_SOCKET, err)) == -EAGAIN) {
		if (vmm_wait(vm, -1, 0, API_PAUSE, err) < 0)
			return -err->code;
	}
	return fd < 0 ? fd : send_text(vm, fd, request, err) ?: read_reply(vm, fd, path, err);
}

/* A byte at a time, since what follows the line is the guest's. */
static int shake_hands(struct vm *vm, int fd, struct pb_error *err)
{
	__autofree char *request = xasprintf("CONNECT %d\n", VM_PORT);
	char ack[ACK_MAX + 1] = "";
	size_t digits;

	if (send_text(vm, fd, request, err))
		return -err->code;
	for (size_t len = 0; len < ACK_MAX && !strchr(ack, '\n'); len++) {
		int got = receive(vm, fd, ack + len, 1, err);

		if (got <= 0)
			return got ?: -EAGAIN;
	}
	digits = strspn(ack + 3, DIGITS);
	if (strncmp(ack, "OK ", 3) != 0 || !digits || ack[3 + digits] != '\n')
		return pb_fail(err, EPROTO, "%s answered CONNECT with '%s'", title_of(vm), ack);
	return 0;
}

int vmm_socket_dial(struct vm *vm, struct pb_error *err)
{
	int fd = connect_to(vm, VMM_GUEST_SOCKET, err), ret;

	if (fd < 0)
		return fd;
	ret = shake_hands(vm, fd, err);
	if (ret)
		close(fd);
	return ret ?: fd;
}
