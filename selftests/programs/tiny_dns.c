// SPDX-License-Identifier: GPL-2.0
/* Usage: tiny_dns ADDRESS ANSWER.  Answers every query with one A record, and says so. */
#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define HEADER_SIZE	12
#define QUERY_MAX	512

int main(int argc, char **argv)
{
	/* The name in the question, type A, class IN, 60 seconds, four bytes. */
	unsigned char record[16] = { 0xc0, HEADER_SIZE, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4 };
	struct sockaddr_in addr = { .sin_family = AF_INET, .sin_port = htons(53) };
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	if (argc != 3 || inet_pton(AF_INET, argv[1], &addr.sin_addr) != 1 ||
	    inet_pton(AF_INET, argv[2], record + 12) != 1 ||
	    bind(fd, (struct sockaddr *)&addr, sizeof(addr))) {
		perror("tiny_dns");
		return 1;
	}
	setlinebuf(stdout);
	puts("ready");

	for (;;) {
		unsigned char packet[QUERY_MAX + sizeof(record)];
		socklen_t size = sizeof(addr);
		ssize_t len = recvfrom(fd, packet, QUERY_MAX, 0, (struct sockaddr *)&addr, &size);

		if (len < HEADER_SIZE)
			continue;
		puts("query");
		/* Up to the name's end, its type and its class: an EDNS record may follow. */
		len = MIN(len, HEADER_SIZE + strnlen((char *)packet + HEADER_SIZE, len - HEADER_SIZE) + 5);
		packet[11] = 0;
		packet[2] |= 0x80;	/* a response */
		packet[3] = 0x80;	/* recursion is available */
		packet[7] = 1;		/* one answer */
		memcpy(packet + len, record, sizeof(record));
		sendto(fd, packet, len + sizeof(record), 0, (struct sockaddr *)&addr, size);
	}
}
