/* SPDX-License-Identifier: GPL-2.0 */
/* Sessions of any kind, bundles of them, and what a dishonest signer can make of a bundle. */
#ifndef TESTS_BUNDLE_FIXTURE_H
#define TESTS_BUNDLE_FIXTURE_H

#include "bundle/appraise.h"
#include "bundle/create.h"
#include "evidence_fixture.h"

#define SKETCH_MEASURED	1800000000
#define SKETCH_VALID	1900000000

/**
 * struct sketch - a session that lacks nothing but what is said here
 * @name: of the session and its folder
 * @task: its label, or NULL
 * @status: of its one command
 * @energy_uj: 0 for unmeasured
 * @resource: JSON for resource.json instead, or NULL
 * @physical: likewise
 * @unsealed: it crashed after its command
 * @event: the type of one more event, or NULL
 * @key: NULL for the fixture's
 * @tier: what it attests
 * @sut: likewise
 * @claim: likewise, as the text of the claim
 * @later: seconds added to both of its times
 * @tampering: likewise
 * @lacks: a mask of guarantees that did not hold
 */
struct sketch {
	const char *name;
	const char *task;
	int status;
	int64_t energy_uj;
	const char *resource, *physical;
	bool unsealed;
	const char *event;
	struct signing_key *key;
	unsigned int tier;
	const char *sut;
	const char *claim;
	int64_t later;
	bool tampering;
	unsigned int lacks;
};

void sketch_make(const struct sketch *sketch);
#define make_session(...)	sketch_make(&(struct sketch){ .name = __VA_ARGS__ })

/* @folders has a space between them.  @order may be NULL; its path defaults to "out". */
int make_bundle(const char *folders, const struct bundle_order *order, struct pb_error *err);
/* Against the fixture's key. */
int appraise_folder(const char *path, struct pb_error *err);

/* Makes the manifest and the seal of @path fit its files as they now are. */
void folder_sign_again(const char *path);
void folder_replace(const char *path, const char *old, const char *new);

#endif /* TESTS_BUNDLE_FIXTURE_H */
