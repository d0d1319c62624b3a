// SPDX-License-Identifier: GPL-2.0
/* The owner's questions, and the holds that they become. */
#include <linux/file.h>
#include <linux/fs.h>
#include <linux/magic.h>

#include "caller.h"
#include "request.h"

static int check_owner(const struct pbox_net *net, const struct sock *by,
		       struct netlink_ext_ack *extack)
{
	if (net->sb->owner != by) {
		NL_SET_ERR_MSG(extack, "only the sandbox's owner speaks for its proxy");
		return -EPERM;
	}
	if (!pbox_net_recorded(net)) {
		NL_SET_ERR_MSG(extack, "the sandbox has no recording proxy");
		return -EOPNOTSUPP;
	}
	return 0;
}

/*
 * An operator reads it later, so it must be stored bytes.  The kernel's own file
 * systems answer by who reads, or have no read_iter(), or both.  FUSE waits for a
 * program, which may be the very one that is held.
 */
static bool is_plain(const struct file *file)
{
	const struct inode *inode = file_inode(file);

	return S_ISREG(inode->i_mode) && file->f_mode & FMODE_READ && !(file->f_flags & O_DIRECT) &&
	       file->f_op->read_iter && !file->f_op->read &&
	       !(inode->i_sb->s_iflags & SB_I_NOEXEC) && inode->i_sb->s_magic != FUSE_SUPER_MAGIC;
}

static struct file *get_payload(int fd, u32 *length, struct netlink_ext_ack *extack)
{
	struct file *file = fget(fd);
	loff_t size;
	int err;

	if (!file) {
		NL_SET_ERR_MSG(extack, "the payload's descriptor is not open");
		return ERR_PTR(-EBADF);
	}
	size = i_size_read(file_inode(file));
	if (!is_plain(file)) {
		NL_SET_ERR_MSG(extack, "a payload is a plain regular file that is open for reading");
		err = -EINVAL;
	} else if (size > PBOX_REQUEST_MAX) {
		NL_SET_ERR_MSG(extack, "the payload is over 1 GiB");
		err = -EFBIG;
	} else {
		*length = size;
		return file;
	}
	fput(file);
	return ERR_PTR(err);
}

static struct pbox_hold *new_hold(struct pbox_net *net, const struct pbox_question *question,
				  const struct pbox_origin *origin, struct netlink_ext_ack *extack)
{
	size_t url_size = strlen(question->url) + 1;
	struct pbox_request *request;
	struct pbox_hold *hold;
	struct file *file;
	u32 length;

	file = get_payload(question->payload_fd, &length, extack);
	if (IS_ERR(file))
		return ERR_CAST(file);
	hold = pbox_hold_alloc(net, PBOX_HOLD_REQUEST, &question->target.dest, length,
			       struct_size(request, url, url_size));
	if (IS_ERR(hold)) {
		if (PTR_ERR(hold) == -ENOBUFS)
			NL_SET_ERR_MSG(extack, "the sandbox's queue is full");
		fput(file);
		return hold;
	}
	request = (struct pbox_request *)hold->private;
	request->target = question->target;
	request->file = file;
	request->truncated = question->truncated;
	strscpy(request->method, question->method, sizeof(request->method));
	memcpy(request->url, question->url, url_size);
	hold->request = request;
	hold->origin.pid = origin->pid;
	hold->origin.role = origin->role;
	hold->origin.exe = kstrdup(origin->exe, GFP_KERNEL_ACCOUNT);
	if (hold->origin.exe)
		return hold;
	pbox_hold_put(hold);
	return ERR_PTR(-ENOMEM);
}

static int hold_request(struct pbox_net *net, const struct pbox_question *question,
			struct pbox_answer *answer, struct netlink_ext_ack *extack)
{
	struct pbox_hold *hold;
	int err;

	/* A request's events need no room in the buffer, so this is what bounds them. */
	if (pbox_event_overflow(net->sb)) {
		NL_SET_ERR_MSG(extack, "the owner's buffer is full");
		return -ENOBUFS;
	}
	hold = new_hold(net, question, &answer->origin, extack);
	if (IS_ERR(hold))
		return PTR_ERR(hold);
	err = pbox_hold_enqueue(hold, &net->proxy);
	if (err)
		pbox_hold_put(hold);
	else
		answer->hold = hold;
	return err;
}

static int find_origin(struct pbox_net *net, const struct pbox_question *question,
		       struct pbox_origin *origin)
{
	if (!question->exe)
		return pbox_caller_find(net, question->source, question->target.dest.port, origin);
	origin->exe = kstrdup(question->exe, GFP_KERNEL);
	return origin->exe ? 0 : -ENOMEM;
}

int pbox_request_ask(struct pbox_net *net, const struct sock *by,
		     const struct pbox_question *question, struct pbox_answer *answer,
		     struct netlink_ext_ack *extack)
{
	const struct pbox_target *target = &question->target;
	const struct pbox_rule *rule;
	int err;

	err = check_owner(net, by, extack) ?: find_origin(net, question, &answer->origin);
	if (err)
		return err;

	mutex_lock(&net->lock);
	rule = pbox_rules_decide_request(&net->rules, target);
	if (net->stopped) {
		answer->action = PBOX_ACTION_DENY;
	} else if (rule) {
		answer->action = rule->action;
		answer->rule_id = rule->id;
	} else {
		answer->action = PBOX_ACTION_HOLD;
		if (question->method)
			err = hold_request(net, question, answer, extack);
	}
	if (answer->action == PBOX_ACTION_DENY)
		pbox_count(net->sb, PBOX_COUNTER_SENDS_DENIED, 1);
	mutex_unlock(&net->lock);
	return err;
}

int pbox_request_cancel(struct pbox_hold *hold, const struct sock *by,
			struct netlink_ext_ack *extack)
{
	/* Every hold of a sandbox with a proxy is a request. */
	int err = check_owner(hold->net, by, extack);

	if (err)
		return err;
	return pbox_hold_cancel(hold) ? 0 : -ENOENT;
}

int pbox_request_read(const struct pbox_hold *hold, u32 offset, void *buf, u32 size,
		      struct netlink_ext_ack *extack)
{
	loff_t pos = offset;
	ssize_t got;

	for (; size; size -= got, buf += got) {
		got = kernel_read(hold->request->file, buf, size, &pos);
		if (got <= 0) {
			NL_SET_ERR_MSG(extack, "the request's file has shrunk, or cannot be read");
			return got ?: -ENODATA;
		}
	}
	return 0;
}
