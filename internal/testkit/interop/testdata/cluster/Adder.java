import io.aeron.Counter;
import io.aeron.ExclusivePublication;
import io.aeron.Image;
import io.aeron.cluster.client.AeronCluster;
import io.aeron.cluster.codecs.CloseReason;
import io.aeron.cluster.service.ClientSession;
import io.aeron.cluster.service.Cluster;
import io.aeron.cluster.service.ClusteredService;
import io.aeron.exceptions.AeronException;
import io.aeron.logbuffer.Header;
import java.util.Scanner;
import java.util.concurrent.TimeUnit;
import org.agrona.CloseHelper;
import org.agrona.DirectBuffer;
import org.agrona.concurrent.UnsafeBuffer;

/**
 * A service that adds up 1, 2, 3 and so on, and answers each message with the last number and the sum.
 * As a program it is a client: for each number read, it adds up to there and prints the sum and the leader's id.
 */
public final class Adder implements ClusteredService {
    final UnsafeBuffer buffer = new UnsafeBuffer(new byte[16]);
    long last, sum; // the service's state, or what the client has heard of it
    Counter shown; // the sum, for a test to read on any node

    public static void main(String[] args) throws InterruptedException {
        new Adder().ask();
    }

    /** Adds only the next number, so that the client can safely repeat itself. */
    public void onSessionMessage(ClientSession session, long time, DirectBuffer message, int offset, int length, Header header) {
        if (message.getLong(offset) == last + 1) {
            shown.set(sum += ++last);
        }
        if (session != null) {
            session.offer(state(), 0, 16);
        }
    }

    UnsafeBuffer state() {
        buffer.putLong(0, last);
        buffer.putLong(8, sum);
        return buffer;
    }

    void adopt(DirectBuffer state, int offset) {
        last = state.getLong(offset);
        sum = state.getLong(offset + 8);
    }

    public void onStart(Cluster cluster, Image snapshot) {
        while (snapshot != null && !snapshot.isEndOfStream()) {
            cluster.idleStrategy().idle(snapshot.poll((state, offset, length, header) -> adopt(state, offset), 1));
        }
        shown = cluster.aeron().addCounter(1000, "sum");
        shown.set(sum);
    }

    public void onTakeSnapshot(ExclusivePublication snapshot) {
        while (snapshot.offer(state(), 0, 16) < 0) {
            Thread.yield();
        }
    }

    public void onSessionOpen(ClientSession session, long time) {}
    public void onSessionClose(ClientSession session, long time, CloseReason reason) {}
    public void onTimerEvent(long correlationId, long time) {}
    public void onRoleChange(Cluster.Role role) {}
    public void onTerminate(Cluster cluster) {}

    void ask() throws InterruptedException {
        AeronCluster cluster = null;
        for (Scanner in = new Scanner(System.in); in.hasNextLong(); System.out.println(sum + " " + cluster.leaderMemberId())) {
            for (long goal = in.nextLong(); last < goal; ) {
                try {
                    if (cluster == null || cluster.isClosed()) {
                        cluster = AeronCluster.connect(new AeronCluster.Context()
                            .egressListener((session, time, reply, offset, length, header) -> adopt(reply, offset)));
                    }
                    askForNext(cluster);
                } catch (AeronException e) { // an election took longer than the client waits
                    e.printStackTrace();
                    CloseHelper.quietClose(cluster);
                }
            }
        }
        Runtime.getRuntime().halt(0);
    }

    void askForNext(AeronCluster cluster) throws InterruptedException {
        long next = last + 1, deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(1);
        buffer.putLong(0, next);
        for (boolean sent = false; last < next && !cluster.isClosed() && System.nanoTime() < deadline; Thread.sleep(1)) {
            sent = sent || cluster.offer(buffer, 0, 8) > 0;
            cluster.pollEgress();
        }
    }
}
