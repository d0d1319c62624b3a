// SPDX-License-Identifier: GPL-2.0
/* The way to a guest whose vsock is the kernel's. */
#include <string.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <sys/socket.h>

#include <linux/vhost.h>
#include <linux/vm_sockets.h>

#include "session/fs.h"
#include "session/host.h"
#include "vm/vmm.h"

/* Other programs count up from 3. */
#define CID_FIRST	(1U << 16)
#define CID_RANGE	(1U << 30)
#define CID_TRIES	16
/*
 * Seconds.  The kernel keeps a request until the guest's driver starts, so it costs nothing to
 * wait.  A guest takes one connection, which must not be given up while it does so.
 */
#define CONNECT_LIMIT	20

int vhost_check(struct loop *loop, struct pb_error *err)
{
	__autoclose int fd = -1;

	if (loop && host_load_driver(loop, VHOST_DRIVER, VHOST_DEVICE, "QEMU needs it", err))
		return -err->code;
	fd = open(VHOST_DEVICE, O_RDWR | O_CLOEXEC);
	if (fd < 0)
		return pb_fail_errno(err, "cannot open " VHOST_DEVICE);
	return listeners_check(0, 0, true, err);
}

/* An address belongs to the open file, so no other guest can answer there while it is held. */
int vhost_claim(struct vmm *vmm, struct pb_error *err)
{
	vmm->vhost = open(VHOST_DEVICE, O_RDWR | O_CLOEXEC);
	for (int i = 0; vmm->vhost >= 0 && i < CID_TRIES; i++) {
		uint64_t cid;

		if (getrandom(&cid, sizeof(cid), 0) != sizeof(cid))
			break;
		cid = CID_FIRST + cid % CID_RANGE;
		if (!ioctl(vmm->vhost, VHOST_VSOCK_SET_GUEST_CID, &cid)) {
			vmm->cid = (uint32_t)cid;
			return 0;
		}
		if (errno != EADDRINUSE)
			break;
	}
	return pb_fail_errno(err, "cannot get a vsock address from " VHOST_DEVICE);
}

static int connect_guest(struct vm *vm, int fd, struct pb_error *err)
{
	struct sockaddr_vm addr = {
		.svm_family = AF_VSOCK, .svm_cid = vm->vmm->cid, .svm_port = VM_PORT
	};
	struct timeval limit = { .tv_sec = CONNECT_LIMIT };
	socklen_t len = sizeof(addr), code_len = sizeof(int);
	int code;

	if (setsockopt(fd, AF_VSOCK, SO_VM_SOCKETS_CONNECT_TIMEOUT, &limit, sizeof(limit)) ||
	    (connect(fd, (struct sockaddr *)&addr, sizeof(addr)) && errno != EINPROGRESS))
		return pb_fail_errno(err, "cannot connect to the guest");
	/* A reset does not always make the socket writable. */
	if (vmm_wait(vm, fd, EV_READ | EV_WRITE, FOREVER, err) < 0)
		return -err->code;
	if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &code, &code_len) ||
	    getsockname(fd, (struct sockaddr *)&addr, &len))
		return pb_fail_errno(err, "cannot connect to the guest");
	if (code == ECONNRESET || code == ETIMEDOUT)
		return -EAGAIN;
	if (code)
		return pb_fail(err, code, "cannot connect to the guest: %s", strerror(code));
	vm->vmm->port = addr.svm_port;
	return 0;
}

int vhost_dial(struct vm *vm, struct pb_error *err)
{
	int fd = socket(AF_VSOCK, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), ret;

	if (fd < 0)
		return pb_fail_errno(err, "cannot make a vsock socket");
	ret = connect_guest(vm, fd, err);
	if (ret)
		close(fd);
	return ret ?: fd;
}
