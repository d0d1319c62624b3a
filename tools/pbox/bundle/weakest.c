// SPDX-License-Identifier: GPL-2.0
/* A bundle attests only what is true of every session in it. */
#include <string.h>
#include <sys/param.h>

#include "bundle/bundle.h"
#include "session/alloc.h"

enum trait { TRAIT_SUT, TRAIT_HARNESS, TRAIT_CLAIM, TRAIT_SIGNER, TRAIT_COUNT };

static bool same(const struct bundled *a, const struct bundled *b, enum trait trait)
{
	const struct evidence_session *left = &a->verified.attested.session;
	const struct evidence_session *right = &b->verified.attested.session;

	switch (trait) {
	case TRAIT_SUT:
		return !strcmp(left->sut_id, right->sut_id);
	case TRAIT_HARNESS:
		return !strcmp(left->harness_id, right->harness_id);
	case TRAIT_CLAIM:
		return !strcmp(left->claim_sha256 ?: "", right->claim_sha256 ?: "");
	default:
		return !memcmp(a->verified.signer, b->verified.signer, KEY_PUBLIC_SIZE);
	}
}

/* bundle_settle() has seen to it that there is one. */
static const struct bundled *first_sealed(const struct bundle *bundle)
{
	struct bundled *const *session = bundle->sessions;

	while (!(*session)->sealed)
		session++;
	return *session;
}

static bool is_mixed(const struct bundle *bundle, enum trait trait)
{
	const struct bundled *first = first_sealed(bundle);

	for (size_t i = 0; i < bundle->count; i++)
		if (bundle->sessions[i]->sealed && !same(first, bundle->sessions[i], trait))
			return true;
	return false;
}

json_t *bundle_mixed(const struct bundle *bundle)
{
	static const char *const names[TRAIT_COUNT] = { "sut", "harness", "claim", "signer" };
	json_t *mixed = must(json_array());

	for (enum trait trait = 0; trait < TRAIT_COUNT; trait++)
		if (is_mixed(bundle, trait))
			xjson_append(mixed, json_string(names[trait]));
	return mixed;
}

static void lower_guarantees(struct guarantees *all, const struct bundled *session)
{
	const struct guarantees *own = &session->verified.guarantees;

	for (int i = 0; i < GUARANTEE_COUNT; i++)
		if (all->of[i].held && !own->of[i].held)
			guarantee_set(all, i, false, "%s: %s", session->path,
				      session->sealed ? own->of[i].reason : "it is unsealed");
}

/* What an unsealed session attests is zeroed, but its tier and its times are not known at all. */
static void lower(struct evidence_session *all, const struct bundled *session)
{
	const struct evidence_session *own = &session->verified.attested.session;

	all->logical &= own->logical;
	all->resource &= own->resource;
	all->physical &= own->physical;
	all->replayable &= own->replayable;
	all->probing_detected |= own->probing_detected;
	all->tampering_detected |= session->tampering;
	if (!session->sealed)
		return;
	all->tier = MIN(all->tier, own->tier);
	all->measured_unix = MIN(all->measured_unix, own->measured_unix);
	all->valid_through_unix = MIN(all->valid_through_unix, own->valid_through_unix);
}

int bundle_weakest(const struct bundle *bundle, const char *claim, struct evidence_session *session,
		   struct guarantees *guarantees, struct pb_error *err)
{
	*session = first_sealed(bundle)->verified.attested.session;
	session->guarantees = guarantees;
	if (is_mixed(bundle, TRAIT_SUT))
		session->sut_id = "";
	if (is_mixed(bundle, TRAIT_HARNESS))
		session->harness_id = "";
	if (claim || is_mixed(bundle, TRAIT_CLAIM))
		session->claim_sha256 = claim;
	*guarantees = (struct guarantees){};
	for (int i = 0; i < GUARANTEE_COUNT; i++)
		guarantee_set(guarantees, i, true, "it held in every session");

	for (size_t i = 0; i < bundle->count; i++) {
		const struct bundled *one = bundle->sessions[i];
		const char *own = one->verified.attested.session.claim_sha256;

		if (claim && own && strcmp(claim, own) != 0)
			return pb_fail(err, EBADMSG, "%s/%s: it attests another claim, %s",
				       one->path, EVIDENCE_SESSION, own);
		lower(session, one);
		lower_guarantees(guarantees, one);
	}
	session->logical &= guarantees->of[GUARANTEE_NO_LOST_EVENTS].held;
	return 0;
}
