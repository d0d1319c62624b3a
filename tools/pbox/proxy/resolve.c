// SPDX-License-Identifier: GPL-2.0
#include <event2/dns.h>
#include <string.h>

#include "proxy/address.h"
#include "proxy/deadline.h"
#include "proxy/proxy.h"
#include "proxy/resolve.h"

#define KEPT_NAMES	128
#define KEPT_FOR	(30 * SECOND)
/* A search outlives the exchanges that wanted it. */
#define SEARCHES_MAX	CHANNEL_CONNECTIONS_MAX

static struct {
	struct evdns_base *dns;
	void (*on_done)(void);
	struct resolution *kept[KEPT_NAMES];
	unsigned int oldest, searches;
} resolver;

static void ignore_log(int is_warning, const char *text)
{
}

int resolve_prepare(void (*on_done)(void), struct pb_error *err)
{
	resolver.on_done = on_done;
	evdns_set_log_fn(ignore_log);
	resolver.dns = evdns_base_new(proxy.base, 0);
	if (!resolver.dns)
		return pb_fail(err, ENOMEM, "cannot make the proxy's resolver");
	/* libevent would test a silent server with a name of its own choice. */
	evdns_base_set_option(resolver.dns, "initial-probe-timeout", "3600");
	/* No search list: the name that was allowed is the name that is sought. */
	evdns_base_resolv_conf_parse(resolver.dns,
				     DNS_OPTION_NAMESERVERS | DNS_OPTION_MISC | DNS_OPTION_HOSTSFILE,
				     "/etc/resolv.conf");
	return 0;
}

static void take_family(struct resolution *resolution, const struct addrinfo *found, int family)
{
	for (int taken = 0; found && taken < RESOLVE_FAMILY_MAX; found = found->ai_next) {
		if (found->ai_family != family)
			continue;
		resolution->addrs[resolution->count++] = address_to_dest(found->ai_addr).addr;
		taken++;
	}
}

static void on_found(int result, struct addrinfo *found, void *arg)
{
	struct resolution *resolution = arg;

	take_family(resolution, found, AF_INET);
	take_family(resolution, found, AF_INET6);
	if (found)
		evutil_freeaddrinfo(found);
	resolution->done = true;
	resolution->error = result == EVUTIL_EAI_FAIL || result == EVUTIL_EAI_AGAIN ?
			    "the name server failed" : "it has no address";
	resolution->expires = resolution->count ? lived_time() + KEPT_FOR : 0;
	resolve_put(resolution);
	resolver.searches--;
	resolver.on_done();
}

struct resolution *resolve_get(const char *name)
{
	const struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_protocol = IPPROTO_TCP };
	struct resolution *resolution, **slot;

	for (slot = resolver.kept; slot < resolver.kept + KEPT_NAMES; slot++) {
		resolution = *slot;
		if (resolution && !strcmp(resolution->name, name) &&
		    (!resolution->done || lived_time() < resolution->expires)) {
			resolution->users++;
			return resolution;
		}
	}
	resolution = xnew(struct resolution);
	if (resolver.searches == SEARCHES_MAX) {
		resolution->users = 1;
		resolution->done = true;
		resolution->error = "too many names wait for the name server";
		return resolution;
	}
	resolver.searches++;
	resolution->name = xstrdup(name);
	/* The slot, the search and the caller. */
	resolution->users = 3;
	slot = &resolver.kept[resolver.oldest++ % KEPT_NAMES];
	resolve_put(*slot);
	*slot = resolution;
	evdns_getaddrinfo(resolver.dns, name, NULL, &hints, on_found, resolution);
	return resolution;
}

void resolve_put(struct resolution *resolution)
{
	if (!resolution || --resolution->users)
		return;
	free(resolution->name);
	free(resolution);
}
