/* Runs a seccomp filter, which is classic BPF, on one system call. */
#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>

/* The filter is one that the kernel has accepted (seccomp_check_filter). */
bool seccomp_filter_allows(const struct sock_filter *code, size_t length,
			   const struct seccomp_data *call);
