// The worker for upstream's C client. The Go package workload describes its commands.
#define _GNU_SOURCE
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <aeron_agent.h>
#include <aeronc.h>

enum { SEQUENCE_LENGTH = 8, SENDER_SHIFT = 56, MAX_THREADS = 8, SIZE_CYCLE = 1024 };
enum { FRAGMENT_LIMIT = 256, BLOCK_LIMIT = 16 << 10 };

#define FAIL(...) (fprintf(stderr, __VA_ARGS__), fputc('\n', stderr), _exit(1))
#define MUST(call) do { if ((call) < 0) FAIL("%s: %s", #call, aeron_errmsg()); } while (0)
// AWAIT polls an asynchronous add until it has given its result.
#define AWAIT(poll, result, async) for (*(result) = NULL; *(result) == NULL; sched_yield()) MUST(poll(result, async))

// An outlet is a publication of either kind.
typedef struct { aeron_exclusive_publication_t *exclusive; aeron_publication_t *concurrent; } outlet;
typedef struct { aeron_idle_strategy_func_t idle; void *state; } strategy;

static aeron_t *client;
static outlet outlets[MAX_THREADS];
static aeron_subscription_t *subs[MAX_THREADS];
static int outlet_count, sub_count;
static char *words[16]; // the current command

static const char *text(const char *key) {
    size_t n = strlen(key);
    for (char **word = words + 1; *word != NULL; word++) {
        if (strncmp(*word, key, n) == 0 && (*word)[n] == '=') return *word + n + 1;
    }
    FAIL("%s needs %s", words[0], key);
}

static bool is(const char *key, const char *value) { return strcmp(text(key), value) == 0; }

static int64_t number(const char *key) { return atoll(text(key)); }

static void reply(const int64_t *values, size_t count) {
    for (size_t i = 0; i < count; i++) printf("%" PRId64 " ", values[i]);
}

static int64_t now(void) {
    struct timespec t;
    clock_gettime(CLOCK_MONOTONIC, &t);
    return t.tv_sec * 1000000000LL + t.tv_nsec;
}

static void *allocate(size_t length) {
    void *memory = aligned_alloc(128, (length + 128) & ~(size_t)127);
    if (memory == NULL) FAIL("out of memory");
    memset(memory, 0xff, length); // takes the page faults now
    return memory;
}

// read_list fills the cycle from one of the command's lists, and returns the length of the list.
static int read_list(const char *key, int32_t sizes[SIZE_CYCLE], int32_t *largest) {
    int n = 0;
    *largest = SEQUENCE_LENGTH;
    for (char *next = (char *)text(key); *next != 0 && n < SIZE_CYCLE; next += *next == ',', n++) {
        sizes[n] = (int32_t)strtol(next, &next, 10);
        if (sizes[n] > *largest) *largest = sizes[n];
    }
    for (int i = n; i < SIZE_CYCLE; i++) sizes[i] = sizes[i % n];
    return n;
}

static strategy load_strategy(const char *name) {
    strategy s = {0};
    if ((s.idle = aeron_idle_strategy_load(name, &s.state, NULL, NULL)) == NULL) FAIL("%s", aeron_errmsg());
    return s;
}

static aeron_t *connect_client(void) {
    aeron_context_t *context;
    aeron_t *connected;
    MUST(aeron_context_init(&context));
    MUST(aeron_init(&connected, context));
    MUST(aeron_start(connected));
    return connected;
}

typedef struct { int64_t (*run)(int); int index; int64_t result; pthread_t thread; } job;

static void *run_job(void *argument) {
    job *j = argument;
    j->result = j->run(j->index);
    return NULL;
}

static void in_parallel(int n, int64_t (*run)(int)) {
    job jobs[MAX_THREADS];
    for (int i = n - 1; i >= 0; i--) {
        jobs[i] = (job){.run = run, .index = i};
        if (i == 0) run_job(&jobs[i]);
        else if (pthread_create(&jobs[i].thread, NULL, run_job, &jobs[i]) != 0) FAIL("cannot start a thread");
    }
    for (int i = 0; i < n; i++) {
        if (i > 0) pthread_join(jobs[i].thread, NULL);
        reply(&jobs[i].result, 1);
    }
}

static outlet add_outlet(bool exclusive) {
    outlet o = {0};
    struct aeron_client_registering_resource_stct *async;
    if (exclusive) {
        MUST(aeron_async_add_exclusive_publication(&async, client, text("channel"), (int32_t)number("stream")));
        AWAIT(aeron_async_add_exclusive_publication_poll, &o.exclusive, async);
    } else {
        MUST(aeron_async_add_publication(&async, client, text("channel"), (int32_t)number("stream")));
        AWAIT(aeron_async_add_publication_poll, &o.concurrent, async);
    }
    return o;
}

static void close_outlet(outlet o) {
    MUST(o.exclusive ? aeron_exclusive_publication_close(o.exclusive, NULL, NULL) : aeron_publication_close(o.concurrent, NULL, NULL));
}

static void await_outlet(outlet o) {
    while (!(o.exclusive ? aeron_exclusive_publication_is_connected(o.exclusive) : aeron_publication_is_connected(o.concurrent))) usleep(1000);
}

static void publish(void) { outlets[outlet_count++] = add_outlet(is("exclusive", "true")); }

static void subscribe(void) {
    aeron_async_add_subscription_t *async;
    MUST(aeron_async_add_subscription(&async, client, text("channel"), (int32_t)number("stream"), NULL, NULL, NULL, NULL));
    AWAIT(aeron_async_add_subscription_poll, &subs[sub_count], async);
    sub_count++;
}

static void await(void) {
    for (int i = 0; i < outlet_count; i++) await_outlet(outlets[i]);
    for (int i = 0; i < sub_count; i++) {
        while (aeron_subscription_image_count(subs[i]) < number("images")) usleep(1000);
    }
}

static void close_streams(void) {
    while (outlet_count > 0) close_outlet(outlets[--outlet_count]);
    while (sub_count > 0) MUST(aeron_subscription_close(subs[--sub_count], NULL, NULL));
}

// taken reports whether an offer was taken, and exits if it never will be.
static inline bool taken(int64_t result) {
    if (result < AERON_PUBLICATION_ADMIN_ACTION) FAIL("offer returned %" PRId64 ": %s", result, aeron_errmsg());
    return result > 0;
}

static inline bool offer(outlet o, const uint8_t *message, size_t length) {
    return taken(o.exclusive ? aeron_exclusive_publication_offer(o.exclusive, message, length, NULL, NULL)
                             : aeron_publication_offer(o.concurrent, message, length, NULL, NULL));
}

static void put(outlet o, const uint8_t *message, size_t length, strategy wait) {
    for (wait.idle(wait.state, 1); !offer(o, message, length);) wait.idle(wait.state, 0);
}

enum send_api { OFFER, OFFER_V, CLAIM };

static inline bool offer_numbered(outlet o, enum send_api api, uint8_t *buffer, size_t size, uint64_t sequence) {
    if (api == CLAIM) {
        aeron_buffer_claim_t claim;
        if (!taken(o.exclusive ? aeron_exclusive_publication_try_claim(o.exclusive, size, &claim)
                               : aeron_publication_try_claim(o.concurrent, size, &claim))) return false;
        memcpy(claim.data, &sequence, SEQUENCE_LENGTH);
        return aeron_buffer_claim_commit(&claim) == 0;
    }
    memcpy(buffer, &sequence, SEQUENCE_LENGTH);
    if (api == OFFER) return offer(o, buffer, size);
    size_t cut = size < SEQUENCE_LENGTH ? size : SEQUENCE_LENGTH;
    aeron_iovec_t parts[] = {{buffer, cut}, {buffer + cut, size - cut}};
    return taken(o.exclusive ? aeron_exclusive_publication_offerv(o.exclusive, parts, 2, NULL, NULL)
                             : aeron_publication_offerv(o.concurrent, parts, 2, NULL, NULL));
}

static int64_t send_on(int index) {
    int32_t sizes[SIZE_CYCLE], largest;
    read_list("sizes", sizes, &largest);
    uint8_t *buffer = allocate(largest);
    outlet o = outlets[index];
    strategy wait = load_strategy(text("idle"));
    enum send_api api = is("api", "claim") ? CLAIM : is("api", "offerv") ? OFFER_V : OFFER;
    uint64_t first = (uint64_t)index << SENDER_SHIFT, sequence = first, burst = number("burst");
    int64_t deadline = now() + number("time");
    do {
        bool refused = false;
        for (uint64_t end = sequence + burst; sequence < end;) {
            bool ok = offer_numbered(o, api, buffer, sizes[sequence % SIZE_CYCLE], sequence);
            if (__builtin_expect(!ok || refused, 0)) {
                wait.idle(wait.state, ok);
                refused = !ok;
                if (refused) continue;
            }
            sequence++;
        }
    } while (now() < deadline);
    put(o, buffer, 0, wait);
    free(buffer);
    return (int64_t)(sequence - first);
}

typedef struct { uint64_t next[MAX_THREADS]; int ended, misplaced; bool whole; uint64_t sum; uint8_t *copy; size_t room; } tally;

static tally new_tally(void) {
    tally t = {0};
    for (uint64_t i = 0; i < MAX_THREADS; i++) t.next[i] = i << SENDER_SHIFT;
    return t;
}

static int64_t tally_result(tally *t) {
    if (t->misplaced > 0) FAIL("%d messages were out of sequence", t->misplaced);
    int64_t messages = 0;
    for (uint64_t i = 0; i < MAX_THREADS; i++) messages += (int64_t)(t->next[i] - (i << SENDER_SHIFT));
    return messages;
}

static inline uint64_t word_at(const uint8_t *data) {
    uint64_t word;
    memcpy(&word, data, sizeof word);
    return word;
}

// sum_words reads every byte of a message of 8 bytes or more.
static uint64_t sum_words(const uint8_t *data, size_t length) {
    uint64_t sum = word_at(data + length - 8);
    for (; length > 32; data += 32, length -= 32) sum += word_at(data) + word_at(data + 8) + word_at(data + 16) + word_at(data + 24);
    for (; length > 8; data += 8, length -= 8) sum += word_at(data);
    return sum;
}

static inline void see(void *state, const uint8_t *data, size_t length, aeron_header_t *header) {
    tally *t = state;
    if (length >= SEQUENCE_LENGTH) {
        if (t->whole) t->sum += sum_words(data, length);
        uint64_t sequence;
        memcpy(&sequence, data, SEQUENCE_LENGTH);
        uint64_t *next = &t->next[(sequence >> SENDER_SHIFT) % MAX_THREADS];
        if (sequence != *next) t->misplaced++;
        *next = sequence + 1;
    } else if (length == 0) {
        t->ended++;
    } else if (data[0] != (uint8_t)t->next[0]++) {
        t->misplaced++;
    }
}

static aeron_controlled_fragment_handler_action_t see_controlled(void *state, const uint8_t *data, size_t length, aeron_header_t *header) {
    see(state, data, length, header);
    return AERON_ACTION_CONTINUE;
}

static void see_copy(void *state, const uint8_t *data, size_t length, aeron_header_t *header) {
    tally *t = state;
    if (length > t->room) {
        free(t->copy);
        t->copy = allocate(t->room = length);
    }
    see(t, memcpy(t->copy, data, length), length, header);
}

static void see_owned(void *state, const uint8_t *data, size_t length, aeron_header_t *header) {
    tally *t = state;
    free(t->copy);
    if ((t->copy = malloc(length + 1)) == NULL) FAIL("out of memory");
    see(t, memcpy(t->copy, data, length), length, header);
}

static void see_block(void *state, const uint8_t *block, size_t length, int32_t session, int32_t term) {
    enum { HEADER_LENGTH = 32, TYPE_OFFSET = 6, TYPE_DATA = 1 };
    for (const uint8_t *end = block + length; block < end && block[TYPE_OFFSET] == TYPE_DATA;) {
        uint32_t frame_length;
        memcpy(&frame_length, block, sizeof frame_length);
        see(state, block + HEADER_LENGTH, frame_length - HEADER_LENGTH, NULL);
        block += (frame_length + 31) & ~31u;
    }
}

static int64_t receive_on(int index) {
    tally t = new_tally();
    t.whole = is("whole", "true");
    aeron_subscription_t *sub = subs[index];
    aeron_image_t *image = aeron_subscription_image_at_index(sub, 0);
    aeron_fragment_assembler_t *assembler;
    aeron_controlled_fragment_assembler_t *controlled;
    MUST(aeron_fragment_assembler_create(&assembler, is("api", "assembler") || is("api", "consume") ? see : is("api", "messages") ? see_owned : see_copy, &t));
    MUST(aeron_controlled_fragment_assembler_create(&controlled, see_controlled, &t));
    strategy wait = load_strategy(text("idle"));
    int64_t senders = number("senders");
#define DRAIN(api, poll) if (is("api", api)) for (int n; t.ended < senders; wait.idle(wait.state, n)) MUST(n = poll)
    DRAIN("poll", aeron_subscription_poll(sub, see, &t, FRAGMENT_LIMIT));
    DRAIN("controlled", aeron_subscription_controlled_poll(sub, see_controlled, &t, FRAGMENT_LIMIT));
    DRAIN("image", aeron_image_poll(image, see, &t, FRAGMENT_LIMIT));
    DRAIN("bounded", aeron_image_bounded_poll(image, see, &t, INT64_MAX, FRAGMENT_LIMIT));
    DRAIN("bounded-controlled", aeron_image_bounded_controlled_poll(image, see_controlled, &t, INT64_MAX, FRAGMENT_LIMIT));
    DRAIN("block", aeron_image_block_poll(image, see_block, &t, BLOCK_LIMIT));
    DRAIN("controlled-assembler", aeron_subscription_controlled_poll(sub, aeron_controlled_fragment_assembler_handler, controlled, FRAGMENT_LIMIT));
    DRAIN("assembler", aeron_subscription_poll(sub, aeron_fragment_assembler_handler, assembler, FRAGMENT_LIMIT));
    DRAIN("consume", aeron_subscription_poll(sub, aeron_fragment_assembler_handler, assembler, FRAGMENT_LIMIT));
    DRAIN("receive", aeron_subscription_poll(sub, aeron_fragment_assembler_handler, assembler, FRAGMENT_LIMIT));
    DRAIN("messages", aeron_subscription_poll(sub, aeron_fragment_assembler_handler, assembler, FRAGMENT_LIMIT));
    if (t.ended < senders) FAIL("unknown API %s", text("api"));
    aeron_fragment_assembler_delete(assembler);
    aeron_controlled_fragment_assembler_delete(controlled);
    aeron_subscription_image_release(sub, image);
    free(t.copy);
    return tally_result(&t);
}

static void send_all(void) { in_parallel(outlet_count, send_on); }

static void receive_all(void) { in_parallel(sub_count, receive_on); }

static void feed(void) {
    int32_t sizes[SIZE_CYCLE], bursts[SIZE_CYCLE], pauses[SIZE_CYCLE], largest;
    int burst_count = read_list("bursts", bursts, &largest);
    read_list("pauses", pauses, &largest);
    read_list("sizes", sizes, &largest);
    uint8_t *buffer = allocate(largest);
    strategy wait = load_strategy(text("idle"));
    for (int64_t i = 0, sequence = 0, count = number("count"); sequence < count; i = (i + 1) % burst_count) {
        memcpy(buffer + SEQUENCE_LENGTH, &(int64_t){now()}, sizeof(int64_t));
        for (int64_t end = sequence + bursts[i]; sequence < end && sequence < count; sequence++) {
            while (!offer_numbered(outlets[0], OFFER, buffer, sizes[sequence % SIZE_CYCLE], sequence)) wait.idle(wait.state, 0);
        }
        for (int64_t resume = now() + pauses[i]; now() < resume;) {}
    }
    free(buffer);
}

typedef struct { tally tally; int64_t *samples, received; } listener;

static void see_timed(void *state, const uint8_t *data, size_t length, aeron_header_t *header) {
    listener *l = state;
    see(&l->tally, data, length, header);
    l->samples[l->received++] = now() - (int64_t)word_at(data + SEQUENCE_LENGTH);
}

static void listen_to_feed(void) {
    int64_t count = number("count");
    listener l = {new_tally(), allocate(count * sizeof(int64_t)), 0};
    l.tally.whole = true;
    aeron_fragment_assembler_t *assembler;
    MUST(aeron_fragment_assembler_create(&assembler, see_timed, &l));
    strategy wait = load_strategy(text("idle"));
    bool assembling = is("api", "consume");
    for (int n; l.received < count; wait.idle(wait.state, n)) {
        MUST(n = assembling ? aeron_subscription_poll(subs[0], aeron_fragment_assembler_handler, assembler, FRAGMENT_LIMIT)
                            : aeron_subscription_poll(subs[0], see_timed, &l, FRAGMENT_LIMIT));
    }
    reply(l.samples, tally_result(&l.tally));
    aeron_fragment_assembler_delete(assembler);
    free(l.samples);
}

static void ping(void) {
    int64_t size = number("size"), count = number("count"), interval = number("interval"), limit = number("time");
    uint8_t *message = allocate(size);
    int64_t *samples = allocate(count * sizeof *samples), start = now();
    strategy wait = load_strategy(text("idle"));
    tally t = new_tally();
    t.whole = is("whole", "true");
    for (int64_t sent = 0, received = 0; received < count;) {
        int n = 0;
        memcpy(message, &sent, SEQUENCE_LENGTH);
        if (interval > 0) {
            if (sent < count && now() - start >= sent * interval) sent += offer(outlets[0], message, size);
            MUST(n = aeron_subscription_poll(subs[0], see, &t, 1));
            if (n > 0) samples[received] = now() - start - received * interval;
            received += n;
            wait.idle(wait.state, n);
            continue;
        }
        int64_t before = now();
        put(outlets[0], message, size, wait);
        for (sent++; n == 0; wait.idle(wait.state, n)) MUST(n = aeron_subscription_poll(subs[0], see, &t, 1));
        int64_t after = now();
        samples[received++] = after - before;
        if (after - start > limit) break;
    }
    put(outlets[0], message, 0, wait);
    reply(samples, tally_result(&t));
    free(message);
    free(samples);
}

typedef struct { strategy wait; bool ended; } echoer;

static void send_back(void *state, const uint8_t *data, size_t length, aeron_header_t *header) {
    echoer *e = state;
    if (!(e->ended = length == 0)) put(outlets[0], data, length, e->wait);
}

static void echo(void) {
    echoer e = {load_strategy(text("idle")), false};
    for (int n; !e.ended; e.wait.idle(e.wait.state, n)) MUST(n = aeron_subscription_poll(subs[0], send_back, &e, 1));
}

typedef struct { int32_t sizes[SIZE_CYCLE], largest; int size_count, index; uint8_t *message; } exchange;

static void start_exchange(exchange *e) {
    e->size_count = read_list("sizes", e->sizes, &e->largest);
    e->index = 0;
    e->message = allocate(e->largest);
}

// next_message makes the exchange's next message, and returns its size.
static size_t next_message(exchange *e) {
    int index = e->index++, size = e->sizes[index % e->size_count];
    for (int i = 0; i < size; i++) e->message[i] = (uint8_t)(index * 131 + (index >> 8) + i * 7 + (i >> 8));
    return size;
}

static void write_all(void) {
    exchange e;
    strategy wait = load_strategy("backoff");
    for (start_exchange(&e); e.index < number("count");) put(outlets[0], e.message, next_message(&e), wait);
    free(e.message);
}

static void compare(void *state, const uint8_t *data, size_t length, aeron_header_t *header) {
    exchange *e = state;
    size_t want = next_message(e);
    if (length != want || memcmp(data, e->message, want) != 0) FAIL("message %d differs: got %zu bytes, want %zu", e->index - 1, length, want);
}

static void check_all(void) {
    exchange e;
    aeron_fragment_assembler_t *assembler;
    strategy wait = load_strategy("backoff");
    start_exchange(&e);
    MUST(aeron_fragment_assembler_create(&assembler, compare, &e));
    for (int n; e.index < number("count"); wait.idle(wait.state, n)) {
        MUST(n = aeron_subscription_poll(subs[0], aeron_fragment_assembler_handler, assembler, 1));
    }
    aeron_fragment_assembler_delete(assembler);
    free(e.message);
}

// crowd asks for every stream before it waits for any, because the client answers only every 16 ms.
static void crowd(void) {
    int64_t each = number("each"), total = number("clients") * each, stream = number("stream"), step = number("step");
    struct { aeron_async_add_subscription_t *sub; aeron_async_add_exclusive_publication_t *pub; } *asked = allocate(total * sizeof *asked);
    bool subscribing = !is("role", "publish"), publishing = !is("role", "subscribe");
    aeron_t *member = NULL;
    for (int64_t i = 0; i < total; i++) {
        if (i % each == 0) member = connect_client();
        if (subscribing) MUST(aeron_async_add_subscription(&asked[i].sub, member, text("channel"), (int32_t)(stream + i * step), NULL, NULL, NULL, NULL));
        if (publishing) MUST(aeron_async_add_exclusive_publication(&asked[i].pub, member, text("channel"), (int32_t)(stream + i * step)));
        if (i % 64 == 63) usleep(20000); // the client's queue of requests is short
    }
    for (int64_t i = 0; i < total; i++) {
        aeron_subscription_t *sub;
        outlet o = {0};
        if (subscribing) AWAIT(aeron_async_add_subscription_poll, &sub, asked[i].sub);
        if (publishing) AWAIT(aeron_async_add_exclusive_publication_poll, &o.exclusive, asked[i].pub);
        if (publishing) await_outlet(o);
    }
    free(asked);
}

static void time_adds(void) {
    for (int64_t i = number("count"); i > 0; i--) {
        int64_t start = now();
        outlet o = add_outlet(true);
        reply(&(int64_t){now() - start}, 1);
        close_outlet(o);
    }
}

static void time_connects(void) {
    for (int64_t i = number("count"); i > 0; i--) {
        int64_t start = now();
        aeron_t *other = connect_client();
        reply(&(int64_t){now() - start}, 1);
        aeron_context_t *context = aeron_context(other);
        MUST(aeron_close(other));
        MUST(aeron_context_close(context));
    }
}

static void count(void) {
    aeron_async_add_counter_t *async;
    aeron_counter_t *counter;
    MUST(aeron_async_add_counter(&async, client, 1001, NULL, 0, "workload", strlen("workload")));
    AWAIT(aeron_async_add_counter_poll, &counter, async);
    int64_t *value = aeron_counter_addr(counter), start = now(), limit = number("time");
    while (now() - start < limit) {
        for (int i = 0; i < 1024; i++) __atomic_fetch_add(value, 1, __ATOMIC_SEQ_CST);
    }
    reply((int64_t[]){*value, now() - start}, 2);
    MUST(aeron_counter_close(counter, NULL, NULL));
}

static void thread(void) { reply(&(int64_t){gettid()}, 1); }

static const struct { const char *name; void (*run)(void); } verbs[] = {
    {"thread", thread}, {"publish", publish}, {"subscribe", subscribe}, {"await", await}, {"close", close_streams},
    {"send", send_all}, {"receive", receive_all}, {"ping", ping}, {"echo", echo}, {"write", write_all},
    {"check", check_all}, {"crowd", crowd}, {"add", time_adds}, {"connect", time_connects}, {"count", count},
    {"feed", feed}, {"listen", listen_to_feed}, {NULL, NULL},
};

int main(void) {
    client = connect_client();
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, stdin) > 0; puts(""), fflush(stdout)) {
        size_t n = 0, v = 0;
        for (char *word = strtok(line, " \n"); word != NULL && n + 1 < sizeof words / sizeof *words; word = strtok(NULL, " \n")) words[n++] = word;
        words[n] = NULL;
        while (n > 0 && verbs[v].name != NULL && strcmp(verbs[v].name, words[0]) != 0) v++;
        if (n == 0 || verbs[v].name == NULL) FAIL("unknown command %s", line);
        verbs[v].run();
    }
    _exit(0);
}
