// SPDX-License-Identifier: GPL-2.0
/* call_tool REQUEST [INPUT]: a Harness's call of a tool, whose whole answer goes to stdout. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const char *path = getenv("TOOL_SOCKET");
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);
	char data[4096];
	ssize_t got;

	if (argc < 2 || !path)
		errx(2, "give a request, and TOOL_SOCKET");
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) ||
	    dprintf(fd, "%s\n%s", argv[1], argv[2] ?: "") < 0)
		err(1, "%s", path);
	while ((got = read(fd, data, sizeof(data))) > 0)
		fwrite(data, 1, got, stdout);
	return got < 0;
}
