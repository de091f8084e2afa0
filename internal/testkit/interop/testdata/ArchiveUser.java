import io.aeron.Aeron;
import io.aeron.ChannelUriStringBuilder;
import io.aeron.FragmentAssembler;
import io.aeron.Publication;
import io.aeron.Subscription;
import io.aeron.archive.client.AeronArchive;
import io.aeron.archive.client.ArchiveException;
import io.aeron.archive.client.ReplayMerge;
import io.aeron.archive.codecs.RecordingSignal;
import io.aeron.archive.codecs.SourceLocation;
import io.aeron.archive.status.RecordingPos;
import io.aeron.security.CredentialsSupplier;
import java.util.ArrayDeque;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import java.util.function.ToIntFunction;
import org.agrona.concurrent.UnsafeBuffer;

/** Takes an archive through a recording's life with upstream's client, and throws if an answer is wrong. */
final class ArchiveUser {
    static final String ANY_PORT = "aeron:udp?endpoint=127.0.0.1:0";
    static final int STREAM = 900, TERM = 64 << 10, SEGMENT = 128 << 10;

    final ArrayDeque<RecordingSignal> signals = new ArrayDeque<>();
    final AeronArchive archive;
    final Aeron aeron;
    long signalled;
    int next;

    static void run(int port) {
        ArchiveUser user = new ArchiveUser(port);
        user.recordAndManage();
        user.merge();
        user.archive.close();
    }

    ArchiveUser(int port) {
        archive = AeronArchive.connect(new AeronArchive.Context()
            .controlRequestChannel("aeron:udp?endpoint=127.0.0.1:" + port)
            .controlResponseChannel(ANY_PORT)
            .recordingSignalConsumer((session, correlation, id, subscription, position, signal) -> {
                signalled = id;
                signals.add(signal);
            })
            .credentialsSupplier(new CredentialsSupplier() {
                public byte[] encodedCredentials() { return "admin:adminC".getBytes(); }
                public byte[] onChallenge(byte[] challenge) { return "admin:CSadmin".getBytes(); }
            }));
        aeron = archive.context().aeron();
    }

    void recordAndManage() {
        Publication pub = archive.addRecordedExclusivePublication("aeron:ipc?term-length=64k|alias=java", STREAM);
        long id = await(RecordingSignal.START), middle = send(pub, 0, 100), end = send(pub, 100, 400);
        int counter = RecordingPos.findCounterIdBySession(aeron.countersReader(), pub.sessionId(), archive.archiveId());
        until(() -> aeron.countersReader().getCounterValue(counter) == end);
        equal("active position", archive.getRecordingPosition(id), end);
        equal("found recording", archive.findLastMatchingRecording(0, "alias=java", STREAM, pub.sessionId()), id);
        archive.stopRecording(pub);
        await(RecordingSignal.STOP);
        String continued = new ChannelUriStringBuilder().media("ipc").initialPosition(end, pub.initialTermId(), TERM).build();
        pub.close();

        archive.extendRecording(id, "aeron:ipc", STREAM, SourceLocation.LOCAL, true);
        pub = aeron.addExclusivePublication(continued, STREAM);
        await(RecordingSignal.EXTEND);
        long extended = send(pub, 400, 500);
        pub.close();
        await(RecordingSignal.STOP);
        equal("listed", archive.listRecordingsForUri(0, 10, "alias=java", STREAM,
            (s, c, rec, t0, t1, start, stop, termId, segment, term, mtu, session, stream, a, b, source) -> equal("stop", stop, extended)), 1);
        for (String channel : new String[] {"aeron:ipc", "aeron:udp?endpoint=127.0.0.1:8040"}) {
            try (Subscription replay = archive.replay(id, middle, extended - middle, channel, STREAM + 1)) {
                expect(100, 500, handler -> replay.poll(handler, 10));
            }
        }

        archive.truncateRecording(id, end);
        await(RecordingSignal.DELETE);
        equal("truncated end", archive.getStopPosition(id), end);
        equal("purged files", archive.purgeSegments(id, SEGMENT), 1);
        await(RecordingSignal.DELETE);
        equal("start", archive.getStartPosition(id), SEGMENT);
        try {
            archive.startReplay(id + 1000, 0, 32, "aeron:ipc", STREAM + 1);
            throw new AssertionError("an unknown recording was replayed");
        } catch (ArchiveException e) {
            equal("error code", e.errorCode(), ArchiveException.UNKNOWN_RECORDING);
        }
    }

    void merge() {
        String control = "control=127.0.0.1:8041", live = "aeron:udp?control-mode=dynamic|term-length=64k|ssc=true|" + control;
        Publication pub = archive.addRecordedExclusivePublication(live, STREAM + 2);
        long id = await(RecordingSignal.START);
        send(pub, 0, 200);
        String session = "session-id=" + pub.sessionId();
        try (Subscription sub = aeron.addSubscription("aeron:udp?control-mode=manual|" + session, STREAM + 2);
             ReplayMerge merge = new ReplayMerge(sub, archive, "aeron:udp?" + session, ANY_PORT, ANY_PORT + "|" + control, id, 0,
                 System::currentTimeMillis, TimeUnit.MINUTES.toMillis(1))) {
            expect(0, 200, handler -> merge.poll(handler, 10));
            until(() -> merge.poll((data, offset, length, header) -> equal("a further message", length, -1), 1) == 0 && merge.isMerged());
            send(pub, 200, 205);
            expect(200, 205, handler -> merge.poll(handler, 10));
        }
        pub.close();
    }

    static String numbered(int n) { return (n + ",").repeat(n % 1000); }

    long send(Publication pub, int first, int end) {
        for (int n = first; n < end; n++) {
            UnsafeBuffer message = new UnsafeBuffer(numbered(n).getBytes());
            until(() -> pub.offer(message) > 0);
        }
        return pub.position();
    }

    void expect(int first, int end, ToIntFunction<FragmentAssembler> poll) {
        next = first;
        FragmentAssembler handler = new FragmentAssembler((data, offset, length, header) -> {
            if (data.getStringWithoutLengthAscii(offset, length).equals(numbered(next))) {
                next++;
            } else {
                next = Integer.MAX_VALUE; // a poll would swallow an exception
            }
        });
        while (next < end) {
            until(() -> poll.applyAsInt(handler) > 0);
        }
        equal("the message after the last", next, end);
    }

    /** Checks that the next signal is of a kind, and returns its recording's id. */
    long await(RecordingSignal kind) {
        until(() -> archive.pollForRecordingSignals() >= 0 && !signals.isEmpty());
        equal("signal", signals.remove().value(), kind.value());
        return signalled;
    }

    static void until(BooleanSupplier holds) {
        while (!holds.getAsBoolean()) {
            LockSupport.parkNanos(100_000);
        }
    }

    static void equal(String what, long got, long want) {
        if (got != want) {
            throw new AssertionError(what + " is " + got + ", want " + want);
        }
    }
}
