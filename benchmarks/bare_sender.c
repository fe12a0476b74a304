/* The least jitter that this host allows: a loop that does nothing but send one slcan frame each millisecond.
 * It waits as the bench does, with the same priority. Usage: bare_sender PORT CAN_ID FRAMES */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { SECOND_NS = 1000000000, PERIOD_NS = 1000000, SPIN_NS = 200000, PRIORITY = 40 };

static int64_t clock_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * SECOND_NS + now.tv_nsec;
}

static void wait_for(int64_t deadline_ns) {
    int64_t wake_ns = deadline_ns - SPIN_NS;
    struct timespec wake = {.tv_sec = wake_ns / SECOND_NS, .tv_nsec = wake_ns % SECOND_NS};
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &wake, NULL);
    while (clock_ns() < deadline_ns) continue;
}

static void take_the_last_cpu(void) {
    cpu_set_t cpus;
    sched_getaffinity(0, sizeof cpus, &cpus);
    for (int cpu = 0; CPU_COUNT(&cpus) > 1; cpu++) CPU_CLR(cpu, &cpus);
    sched_setaffinity(0, sizeof cpus, &cpus);
    if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = PRIORITY}))
        perror("note: the bare sender runs without real-time priority");
}

int main(int count, char **arguments) {
    if (count != 4) return EXIT_FAILURE;
    struct sockaddr_in reader = {.sin_family = AF_INET, .sin_port = htons(atoi(arguments[1]))};
    reader.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    int line = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(line, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(line, (struct sockaddr *)&reader, sizeof reader)) return EXIT_FAILURE;

    char frame[32];
    int length = snprintf(frame, sizeof frame, "t%03X8%016d\r", atoi(arguments[2]), 0);
    take_the_last_cpu();
    /* Linux's own timer interrupts fall on whole milliseconds, so the deadlines fall between them. */
    int64_t first_ns = (clock_ns() / PERIOD_NS + 2) * PERIOD_NS + PERIOD_NS / 2;
    for (int64_t sent = 0, frames = atoll(arguments[3]); sent < frames; sent++) {
        wait_for(first_ns + sent * PERIOD_NS);
        if (write(line, frame, length) != length) return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
