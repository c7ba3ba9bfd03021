/*
 * Finds the object behind a futex. An older lock is an object with a pointer to a semaphore. From
 * 3.13 more and more are a PyMutex within the object, whose waiters each park on a semaphore of
 * their own.
 */
#pragma once

#include "runtime/lock.h"
#include "runtime/python/objects.h"

enum lock_type { LOCK_TYPE_NONE, LOCK_TYPE_LOCK, LOCK_TYPE_RLOCK, LOCK_TYPE_QUEUE };

enum lock_type lock_type_of(struct python_memory target, uint64_t object);

/* The address that the thread has parked on, or 0 if that is not what it does. */
uint64_t lock_parking_address(struct python_memory target, const struct futex_wait *wait);

/* False if the futex is surely not a semaphore that is waited for. */
bool lock_may_be_semaphore(struct python_memory target, uint64_t futex);
/* True if the object is a lock, and this is its semaphore. */
bool lock_has_semaphore(struct python_memory target, uint64_t object, uint64_t futex);
/* Searches the thread's C stack for such an object. Returns it, or 0. */
uint64_t lock_find_by_semaphore(struct python_memory live, const struct futex_wait *wait);

/* The pthread_t of an RLock's owner, or 0. */
uint64_t lock_rlock_owner(struct python_memory target, uint64_t rlock);
/* Up to 3.12: the weak reference through which a thread's state knows the lock, or 0. */
uint64_t lock_weak_reference(struct python_memory target, uint64_t lock);
/* From 3.13: the pthread_t of the thread whose end this parking address stands for, or 0. */
uint64_t lock_joined_pthread(struct python_memory target, uint64_t parking_address);
