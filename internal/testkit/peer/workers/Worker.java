import io.aeron.Aeron;
import io.aeron.ControlledFragmentAssembler;
import io.aeron.Counter;
import io.aeron.FragmentAssembler;
import io.aeron.Image;
import io.aeron.Publication;
import io.aeron.Subscription;
import io.aeron.logbuffer.BlockHandler;
import io.aeron.logbuffer.BufferClaim;
import io.aeron.logbuffer.ControlledFragmentHandler;
import io.aeron.logbuffer.FragmentHandler;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.function.IntSupplier;
import java.util.function.IntToLongFunction;
import org.agrona.BufferUtil;
import org.agrona.DirectBuffer;
import org.agrona.ExpandableArrayBuffer;
import org.agrona.concurrent.BackoffIdleStrategy;
import org.agrona.concurrent.BusySpinIdleStrategy;
import org.agrona.concurrent.IdleStrategy;
import org.agrona.concurrent.UnsafeBuffer;
import org.agrona.concurrent.YieldingIdleStrategy;

/** The worker for upstream's Java client. The Go package workload describes its commands. */
public final class Worker {
    static final int SEQUENCE_LENGTH = 8, SENDER_SHIFT = 56, MAX_SENDERS = 8, SIZE_CYCLE = 1024;
    static final int FRAGMENT_LIMIT = 256, BLOCK_LIMIT = 16 << 10;

    final Aeron aeron = connect();
    final List<Publication> pubs = new ArrayList<>();
    final List<Subscription> subs = new ArrayList<>();
    final Map<String, String> args = new HashMap<>();

    public static void main(String[] unused) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, e) -> fail(e));
        Worker worker = new Worker();
        BufferedReader in = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = in.readLine()) != null; ) {
            StringBuilder reply = new StringBuilder();
            for (long value : worker.run(line.split(" "))) {
                reply.append(value).append(' ');
            }
            System.out.println(reply);
        }
        Runtime.getRuntime().halt(0);
    }

    static void fail(Throwable e) {
        e.printStackTrace();
        Runtime.getRuntime().halt(1);
    }

    static Aeron connect() {
        return Aeron.connect(new Aeron.Context().errorHandler(Worker::fail));
    }

    long[] run(String[] words) throws Exception {
        args.clear();
        for (int i = 1; i < words.length; i++) {
            String[] pair = words[i].split("=", 2);
            args.put(pair[0], pair[1]);
        }
        String channel = args.get("channel");
        switch (words[0]) {
            case "thread" -> {
                return new long[] {Long.parseLong(Files.readSymbolicLink(Path.of("/proc/thread-self")).getFileName().toString())};
            }
            case "send" -> { return inParallel(pubs.size(), i -> new Sender(pubs.get(i), i).run()); }
            case "receive" -> { return inParallel(subs.size(), i -> receive(subs.get(i))); }
            case "listen" -> { return listen(); }
            case "ping" -> { return new Pinger().run(); }
            case "add" -> { return timeOpens(() -> aeron.addExclusivePublication(channel, number("stream"))); }
            case "connect" -> { return timeOpens(Worker::connect); }
            case "count" -> { return count(); }
            case "publish" -> pubs.add(args.get("exclusive").equals("true")
                ? aeron.addExclusivePublication(channel, number("stream"))
                : aeron.addPublication(channel, number("stream")));
            case "subscribe" -> subs.add(aeron.addSubscription(channel, number("stream")));
            case "await" -> await(pubs, subs, number("images"));
            case "close" -> {
                pubs.forEach(Publication::close);
                subs.forEach(Subscription::close);
                pubs.clear();
                subs.clear();
            }
            case "feed" -> new Sender(pubs.get(0), 0).feed();
            case "echo" -> echo();
            case "write" -> write();
            case "check" -> check();
            case "crowd" -> crowd(args.get("role"), channel);
            default -> throw new IllegalArgumentException("unknown command " + words[0]);
        }
        return new long[0];
    }

    int number(String key) { return Integer.parseInt(args.get(key)); }

    long nanos(String key) { return Long.parseLong(args.get(key)); }

    int[] sizes() { return list("sizes"); }

    int[] list(String key) { return Arrays.stream(args.get(key).split(",")).mapToInt(Integer::parseInt).toArray(); }

    IdleStrategy idle() {
        return switch (args.get("idle")) {
            case "spin" -> new BusySpinIdleStrategy();
            case "yield" -> new YieldingIdleStrategy();
            default -> backoff();
        };
    }

    static IdleStrategy backoff() { return new BackoffIdleStrategy(10, 20, 1_000, 1_000_000); }

    static UnsafeBuffer buffer(int length) { return new UnsafeBuffer(BufferUtil.allocateDirectAligned(length, 64)); }

    static long[] inParallel(int n, IntToLongFunction job) throws InterruptedException {
        long[] results = new long[n];
        Thread[] others = new Thread[n];
        for (int i = 1; i < n; i++) {
            int index = i;
            others[i] = new Thread(() -> results[index] = job.applyAsLong(index));
            others[i].start();
        }
        results[0] = job.applyAsLong(0);
        for (int i = 1; i < n; i++) {
            others[i].join();
        }
        return results;
    }

    static void await(List<Publication> pubs, List<Subscription> subs, int images) throws InterruptedException {
        while (!pubs.stream().allMatch(Publication::isConnected) || subs.stream().anyMatch(s -> s.imageCount() < images)) {
            Thread.sleep(1);
        }
    }

    /** Reports whether an offer was taken, and throws if it never will be. */
    static boolean taken(long result) {
        if (result < Publication.ADMIN_ACTION) {
            throw new IllegalStateException("offer returned " + result);
        }
        return result > 0;
    }

    static void put(Publication pub, DirectBuffer buffer, int offset, int length, IdleStrategy idle) {
        while (!taken(pub.offer(buffer, offset, length))) {
            idle.idle();
        }
    }

    final class Sender {
        final Publication pub;
        final IdleStrategy idle = idle();
        final boolean gather = "offerv".equals(args.get("api")), claiming = "claim".equals(args.get("api"));
        final int[] sizes = new int[SIZE_CYCLE];
        final UnsafeBuffer buffer;
        final BufferClaim claim = new BufferClaim();
        long sequence;

        Sender(Publication pub, long index) {
            int[] given = sizes();
            Arrays.setAll(sizes, i -> given[i % given.length]);
            this.pub = pub;
            buffer = buffer(Arrays.stream(given).reduce(SEQUENCE_LENGTH, Math::max));
            sequence = index << SENDER_SHIFT;
        }

        long run() {
            long first = sequence, deadline = System.nanoTime() + nanos("time");
            int count = number("burst");
            do {
                burst(count);
            } while (System.nanoTime() < deadline);
            put(pub, buffer, 0, 0, idle);
            return sequence - first;
        }

        void feed() {
            int[] bursts = list("bursts"), pauses = list("pauses");
            for (int i = 0, count = number("count"); sequence < count; i = (i + 1) % bursts.length) {
                burstAndPause((int) Math.min(bursts[i], count - sequence), pauses[i]);
            }
        }

        void burstAndPause(int count, long pause) {
            buffer.putLong(SEQUENCE_LENGTH, System.nanoTime());
            burst(count);
            for (long resume = System.nanoTime() + pause; System.nanoTime() < resume; ) {}
        }

        void burst(int count) {
            long next = sequence;
            for (long end = next + count; next < end; next++) {
                if (!offer(next)) {
                    idle.reset();
                    do {
                        idle.idle();
                    } while (!offer(next));
                }
            }
            sequence = next;
        }

        boolean offer(long number) {
            int size = sizes[(int) number & (SIZE_CYCLE - 1)];
            if (claiming) {
                if (!taken(pub.tryClaim(size, claim))) {
                    return false;
                }
                claim.buffer().putLong(claim.offset(), number);
                claim.commit();
                return true;
            }
            buffer.putLong(0, number);
            int cut = Math.min(size, SEQUENCE_LENGTH);
            return taken(gather ? pub.offer(buffer, 0, cut, buffer, cut, size - cut) : pub.offer(buffer, 0, size));
        }
    }

    static final class Tally {
        static final int PAD = 16; // keeps the sequence numbers of different threads off each other's cache lines
        final long[] next = new long[PAD + MAX_SENDERS + PAD];
        int ended, misplaced;
        boolean whole;
        long sum;

        Tally() {
            for (int i = 0; i < MAX_SENDERS; i++) {
                next[PAD + i] = (long) i << SENDER_SHIFT;
            }
        }

        /** Reads every byte of a message of 8 bytes or more. */
        static long sumWords(DirectBuffer buffer, int offset, int length) {
            int end = offset + length;
            long sum = buffer.getLong(end - 8);
            for (; offset < end - 32; offset += 32) {
                sum += buffer.getLong(offset) + buffer.getLong(offset + 8) + buffer.getLong(offset + 16) + buffer.getLong(offset + 24);
            }
            for (; offset < end - 8; offset += 8) {
                sum += buffer.getLong(offset);
            }
            return sum;
        }

        void see(DirectBuffer buffer, int offset, int length) {
            if (length >= SEQUENCE_LENGTH) {
                if (whole) {
                    sum += sumWords(buffer, offset, length);
                }
                long sequence = buffer.getLong(offset);
                int sender = PAD + ((int) (sequence >>> SENDER_SHIFT) & (MAX_SENDERS - 1));
                if (sequence != next[sender]) {
                    misplaced++;
                }
                next[sender] = sequence + 1;
            } else if (length == 0) {
                ended++;
            } else if (buffer.getByte(offset) != (byte) next[PAD]++) {
                misplaced++;
            }
        }

        void seeBlock(DirectBuffer buffer, int offset, int length) {
            final int headerLength = 32, typeOffset = 6, typeData = 1;
            for (int end = offset + length; offset < end && buffer.getShort(offset + typeOffset) == typeData; ) {
                int frameLength = buffer.getInt(offset);
                see(buffer, offset + headerLength, frameLength - headerLength);
                offset += (frameLength + 31) & ~31;
            }
        }

        long result() {
            if (misplaced > 0) {
                throw new IllegalStateException(misplaced + " messages were out of sequence");
            }
            long messages = 0;
            for (int i = 0; i < MAX_SENDERS; i++) {
                messages += next[PAD + i] - ((long) i << SENDER_SHIFT);
            }
            return messages;
        }
    }

    long receive(Subscription sub) {
        Tally tally = new Tally();
        tally.whole = args.get("whole").equals("true");
        IntSupplier poll = poller(sub, tally);
        IdleStrategy idle = idle();
        for (int senders = number("senders"); tally.ended < senders; ) {
            idle.idle(poll.getAsInt());
        }
        return tally.result();
    }

    IntSupplier poller(Subscription sub, Tally tally) {
        Image image = sub.imageAtIndex(0);
        ExpandableArrayBuffer copy = new ExpandableArrayBuffer();
        FragmentHandler plain = (buffer, offset, length, header) -> tally.see(buffer, offset, length);
        ControlledFragmentHandler controlled = (buffer, offset, length, header) -> {
            tally.see(buffer, offset, length);
            return ControlledFragmentHandler.Action.CONTINUE;
        };
        BlockHandler block = (buffer, offset, length, session, term) -> tally.seeBlock(buffer, offset, length);
        FragmentHandler assembler = new FragmentAssembler(plain);
        ControlledFragmentHandler controlledAssembler = new ControlledFragmentAssembler(controlled);
        FragmentHandler copier = new FragmentAssembler((buffer, offset, length, header) -> {
            copy.putBytes(0, buffer, offset, length);
            tally.see(copy, 0, length);
        });
        UnsafeBuffer owned = new UnsafeBuffer();
        FragmentHandler giver = new FragmentAssembler((buffer, offset, length, header) -> {
            byte[] bytes = new byte[length];
            buffer.getBytes(offset, bytes);
            owned.wrap(bytes);
            tally.see(owned, 0, length);
        });
        return switch (args.get("api")) {
            case "poll" -> () -> sub.poll(plain, FRAGMENT_LIMIT);
            case "controlled" -> () -> sub.controlledPoll(controlled, FRAGMENT_LIMIT);
            case "image" -> () -> image.poll(plain, FRAGMENT_LIMIT);
            case "bounded" -> () -> image.boundedPoll(plain, Long.MAX_VALUE, FRAGMENT_LIMIT);
            case "bounded-controlled" -> () -> image.boundedControlledPoll(controlled, Long.MAX_VALUE, FRAGMENT_LIMIT);
            case "block" -> () -> image.blockPoll(block, BLOCK_LIMIT);
            case "assembler", "consume" -> () -> sub.poll(assembler, FRAGMENT_LIMIT);
            case "controlled-assembler" -> () -> sub.controlledPoll(controlledAssembler, FRAGMENT_LIMIT);
            case "receive" -> () -> sub.poll(copier, FRAGMENT_LIMIT);
            case "messages" -> () -> sub.poll(giver, FRAGMENT_LIMIT);
            default -> throw new IllegalArgumentException("unknown API " + args.get("api"));
        };
    }

    long[] listen() {
        Subscription sub = subs.get(0);
        Tally tally = new Tally();
        tally.whole = true;
        long[] samples = new long[number("count")];
        int[] received = {0};
        FragmentHandler timed = (buffer, offset, length, header) -> {
            tally.see(buffer, offset, length);
            samples[received[0]++] = System.nanoTime() - buffer.getLong(offset + SEQUENCE_LENGTH);
        };
        FragmentHandler handler = args.get("api").equals("consume") ? new FragmentAssembler(timed) : timed;
        IdleStrategy idle = idle();
        while (received[0] < samples.length) {
            idle.idle(sub.poll(handler, FRAGMENT_LIMIT));
        }
        return Arrays.copyOf(samples, (int) tally.result());
    }

    final class Pinger {
        final Publication out = pubs.get(0);
        final Subscription in = subs.get(0);
        final IdleStrategy idle = idle();
        final UnsafeBuffer message = buffer(number("size"));
        final Tally tally = new Tally();
        final FragmentHandler handler = (buffer, offset, length, header) -> tally.see(buffer, offset, length);
        final long[] samples = new long[number("count")];
        final long interval = nanos("interval"), limit = nanos("time");
        long start;
        int sent, received;

        long[] run() {
            tally.whole = args.get("whole").equals("true");
            start = System.nanoTime();
            for (boolean more = true; more && received < samples.length; ) {
                more = interval > 0 ? stepAtFixedRate() : roundTrip();
            }
            put(out, message, 0, 0, idle);
            return Arrays.copyOf(samples, (int) tally.result());
        }

        boolean roundTrip() {
            message.putLong(0, received);
            long before = System.nanoTime();
            put(out, message, 0, message.capacity(), idle);
            idle.reset();
            while (in.poll(handler, 1) == 0) {
                idle.idle();
            }
            long now = System.nanoTime();
            samples[received++] = now - before;
            return now - start <= limit;
        }

        boolean stepAtFixedRate() {
            if (sent < samples.length && System.nanoTime() - start >= sent * interval) {
                message.putLong(0, sent);
                sent += taken(out.offer(message)) ? 1 : 0;
            }
            int n = in.poll(handler, 1);
            if (n > 0) {
                samples[received] = System.nanoTime() - start - received * interval;
                received++;
            }
            idle.idle(n);
            return true;
        }
    }

    void echo() {
        Publication out = pubs.get(0);
        Subscription in = subs.get(0);
        IdleStrategy idle = idle();
        boolean[] ended = {false};
        FragmentHandler handler = (buffer, offset, length, header) -> {
            if (length == 0) {
                ended[0] = true;
            } else {
                put(out, buffer, offset, length, idle);
            }
        };
        while (!ended[0]) {
            idle.idle(in.poll(handler, 1));
        }
    }

    static UnsafeBuffer pattern(int index, int[] sizes) {
        byte[] bytes = new byte[sizes[index % sizes.length]];
        for (int i = 0; i < bytes.length; i++) {
            bytes[i] = (byte) (index * 131 + (index >> 8) + i * 7 + (i >> 8));
        }
        return new UnsafeBuffer(bytes);
    }

    void write() {
        int[] sizes = sizes();
        for (int i = 0, count = number("count"); i < count; i++) {
            UnsafeBuffer message = pattern(i, sizes);
            put(pubs.get(0), message, 0, message.capacity(), backoff());
        }
    }

    void check() {
        int[] sizes = sizes(), index = {0};
        FragmentHandler handler = new FragmentAssembler((buffer, offset, length, header) -> {
            byte[] got = new byte[length], want = pattern(index[0], sizes).byteArray();
            buffer.getBytes(offset, got);
            if (!Arrays.equals(got, want)) {
                fail(new IllegalStateException("message " + index[0] + " differs: got " + length + " bytes, want " + want.length));
            }
            index[0]++;
        });
        IdleStrategy idle = backoff();
        for (int count = number("count"); index[0] < count; ) {
            idle.idle(subs.get(0).poll(handler, 1));
        }
    }

    void crowd(String role, String channel) throws InterruptedException {
        List<Publication> added = new ArrayList<>();
        for (int c = 0, stream = number("stream"); c < number("clients"); c++) {
            Aeron client = connect();
            for (int i = 0; i < number("each"); i++, stream += number("step")) {
                if (!role.equals("publish")) {
                    client.addSubscription(channel, stream);
                }
                if (!role.equals("subscribe")) {
                    added.add(client.addExclusivePublication(channel, stream));
                }
            }
        }
        await(added, List.of(), 0);
    }

    long[] timeOpens(Callable<AutoCloseable> open) throws Exception {
        long[] samples = new long[number("count")];
        for (int i = 0; i < samples.length; i++) {
            long start = System.nanoTime();
            try (AutoCloseable opened = open.call()) {
                samples[i] = System.nanoTime() - start;
            }
        }
        return samples;
    }

    long[] count() {
        try (Counter counter = aeron.addCounter(1001, "workload")) {
            long start = System.nanoTime(), limit = nanos("time");
            while (System.nanoTime() - start < limit) {
                for (int i = 0; i < 1024; i++) {
                    counter.increment();
                }
            }
            return new long[] {counter.get(), System.nanoTime() - start};
        }
    }
}
