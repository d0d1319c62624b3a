/* SPDX-License-Identifier: GPL-2.0 */
/* Generic netlink requests and their mutations, for fuzz_test.c. */
#ifndef SELFTESTS_FUZZ_H
#define SELFTESTS_FUZZ_H

#include <libmnl/libmnl.h>

#include "seeded.h"

struct pb_role_config;

#define FUZZ_REQUEST_MAX	65536

/* Valid attributes of SANDBOX_NEW, RULE_ADD and REQUEST, less those that name the sandbox. */
void fuzz_put_settings(struct dice *dice, struct nlmsghdr *msg);
/* The attributes that name a role, or its cgroup, in the request @cmd. */
void fuzz_put_role(struct dice *dice, struct nlmsghdr *msg, int cmd,
		   const struct pb_role_config *role);
void fuzz_put_rule(struct dice *dice, struct nlmsghdr *msg);
void fuzz_put_request(struct dice *dice, struct nlmsghdr *msg, int payload);

/*
 * Changes @msg, which has room for FUZZ_REQUEST_MAX bytes, in one random way.  It
 * stays one request, to the same family, that asks for an answer.  Numbers that
 * are meant as descriptors are below @nr_fds.
 */
void fuzz_mutate(struct dice *dice, struct nlmsghdr *msg, unsigned int nr_fds);

#endif /* SELFTESTS_FUZZ_H */
