// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/mman.h>

#include "request.h"

void request_prepare(struct box *box)
{
	box->config.owned = true;
	box->config.net_mode = PBOX_NET_RECORD;
}

struct pb_request request_to(const char *host, const char *addr)
{
	struct pb_request request = { .payload = -1, .method = "POST", .url = "https://a.test/path" };
	struct pb_error err;

	REQUIRE(!addr || !pb_parse_dest(addr, &request.dest, &err));
	snprintf(request.dest.host, sizeof(request.dest.host), "%s", host ?: "");
	request.dest.port = REQUEST_PORT;
	return request;
}

int request_file(const void *data, size_t size)
{
	int fd = memfd_create("payload", MFD_CLOEXEC);

	REQUIRE(write(fd, data, size) == size);
	return fd;
}

uint64_t request_hold(struct box *box, struct pb_request request, const void *data, size_t size)
{
	__autoclose int fd = request_file(data, size);
	struct pb_ruling ruling;

	request.payload = fd;
	return pb_request(box->client, box->name, &request, &ruling, &box->err) ? 0 : ruling.hold;
}
