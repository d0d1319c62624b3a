// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "cmd/cmd.h"
#include "control/remote.h"
#include "session/alloc.h"
#include "units.h"

static int parse_ports(const char *text, uint64_t *host_port, uint64_t *port, struct pb_error *err)
{
	__autofree char *first = xstrdup(text);
	char *second = first;

	strsep(&second, ":");
	if (!second || pb_parse_u64(first, host_port, err) || pb_parse_u64(second, port, err) ||
	    *host_port > UINT16_MAX || !*port || *port > UINT16_MAX)
		return pb_fail_usage(err, "'%s' is not HOSTPORT:PORT; try 8080:80, or %s", text,
				     "0:80 for any free port");
	return 0;
}

static int forward_main(const struct cmd_args *args, struct pb_error *err)
{
	bool remove = cmd_value(args, "remove");
	__autojson json_t *reply = NULL;
	uint64_t host_port = 0, port = 0;
	int ret = parse_ports(args->operands[1], &host_port, &port, err);

	ret = ret ?: remote_call(args->operands[0], "forward",
				 json_pack("{sI,sI,sb}", "host_port", (json_int_t)host_port,
					   "port", (json_int_t)port, "remove", remove),
				 NULL, 0, &reply, err);
	if (ret)
		return ret;
	if (args->json)
		return cmd_put_json(json_incref(reply), err);
	if (!remove)
		printf("%lld\n", json_integer_value(json_object_get(reply, "host_port")));
	return 0;
}

const struct command cmd_forward = {
	.name = "forward",
	.synopsis = "[OPTION]... NAME HOSTPORT:PORT",
	.summary = "Reach a TCP port in a sandbox from the host's loopback",
	.details = "It listens on 127.0.0.1:HOSTPORT, prints that port and returns; 0 picks a\n"
		   "free one.  The forward lasts until the session stops.  Every user of the host\n"
		   "can connect, and what the sandbox answers is counted, but never held.\n",
	.example = "curl \"http://127.0.0.1:$(pbox forward box 0:8000)/\"",
	.options = (const struct cmd_option[]) {
		{ "remove", NULL, "end that forward, and its connections" },
		{}
	},
	.min_operands = 2,
	.max_operands = 2,
	.run = forward_main,
};
