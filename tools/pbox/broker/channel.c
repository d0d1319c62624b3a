// SPDX-License-Identifier: GPL-2.0
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "broker/channel.h"
#include "session/alloc.h"
#include "session/fs.h"
#include "session/passing.h"

/* A few of the largest packets, so that neither end waits for the other's every turn. */
#define SOCKET_BUFFER	(512 << 10)

static int fail(int code)
{
	errno = code;
	return -1;
}

int channel_open(int ends[2])
{
	const int size = SOCKET_BUFFER;

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
		return -1;
	for (int i = 0; i < 2; i++) {
		if (setsockopt(ends[i], SOL_SOCKET, SO_SNDBUFFORCE, &size, sizeof(size)))
			setsockopt(ends[i], SOL_SOCKET, SO_SNDBUF, &size, sizeof(size));
	}
	return 0;
}

/* Returns the packet, which lasts until the next call, or NULL. */
static const void *pack(const struct message *message, size_t *size)
{
	static struct channel_buffer packet;
	size_t json_len = 0;

	if (message->json)
		json_len = json_dumpb(message->json, packet.body, CHANNEL_JSON_MAX, JSON_COMPACT);
	if ((message->json && !json_len) || json_len > CHANNEL_JSON_MAX ||
	    message->len > CHANNEL_DATA_MAX)
		return NULL;
	packet.header = (struct message_header) {
		.type = message->type,
		.json_len = json_len,
		.len = message->len,
		.after = message->after,
		.id = message->id,
		.wait_us = message->wait_us,
	};
	if (message->len)
		memcpy(packet.body + json_len, message->data, message->len);
	*size = sizeof(packet.header) + json_len + message->len;
	return &packet;
}

int channel_send(int socket, const struct message *message)
{
	size_t size;
	const void *packet = pack(message, &size);
	ssize_t sent;

	if (!packet)
		return fail(EMSGSIZE);
	do {
		sent = send_with_fds(socket, packet, size, &message->fd, message->has_fd);
	} while (sent < 0 && errno == EINTR);
	if (message->type == MESSAGE_SECRET)
		explicit_bzero((void *)packet, size);
	return sent < 0 ? -1 : 0;
}

int channel_write(int file, const struct message *message)
{
	size_t size;
	const char *packet = pack(message, &size);

	if (!packet)
		return fail(EMSGSIZE);
	for (ssize_t written; size; packet += written, size -= written) {
		written = write(file, packet, size);
		if (written < 0)
			return -1;
	}
	return 0;
}

static bool header_valid(const struct message_header *header)
{
	return header->type < MESSAGE_TYPES && header->json_len <= CHANNEL_JSON_MAX &&
	       header->len <= CHANNEL_DATA_MAX;
}

static int unpack(const struct channel_buffer *buffer, size_t size, struct message *message)
{
	const struct message_header *header = &buffer->header;

	if (size >= sizeof(*header) && header_valid(header) &&
	    size == sizeof(*header) + header->json_len + header->len)
		message->json = header->json_len ?
				json_loadb(buffer->body, header->json_len, 0, NULL) : json_object();
	if (!json_is_object(message->json)) {
		message_release(message);
		return fail(EBADMSG);
	}
	message->type = header->type;
	message->id = header->id;
	message->wait_us = header->wait_us;
	message->after = header->after;
	message->data = buffer->body + header->json_len;
	message->len = header->len;
	return 1;
}

int channel_receive(int socket, struct channel_buffer *buffer, struct message *message)
{
	struct pollfd ready = { .fd = socket, .events = POLLIN };
	unsigned int nr_fds = 0;
	ssize_t size;

	*message = (struct message){ .fd = -1 };
	if (poll(&ready, 1, 0) <= 0)
		return fail(EAGAIN);
	size = receive_with_fds(socket, buffer, sizeof(*buffer), &message->fd, &nr_fds, 1);
	message->has_fd = nr_fds;
	if (size > 0)
		return unpack(buffer, size, message);
	message_release(message);
	return (int)size;
}

int channel_read(int file, struct channel_buffer *buffer, struct message *message)
{
	const struct message_header *header = &buffer->header;
	ssize_t size = read(file, &buffer->header, sizeof(*header)), rest = 0;

	*message = (struct message){ .fd = -1 };
	if (size <= 0)
		return (int)size;
	if (size == sizeof(*header) && header_valid(header))
		rest = read(file, buffer->body, header->json_len + header->len);
	return rest < 0 ? -1 : unpack(buffer, size + rest, message);
}

void message_release(struct message *message)
{
	json_decref(message->json);
	message->json = NULL;
	if (message->has_fd)
		close_fd(&message->fd);
	message->has_fd = false;
}
