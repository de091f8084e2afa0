import io.aeron.ExclusivePublication;
import io.aeron.Image;
import io.aeron.Publication;
import io.aeron.cluster.ClusteredMediaDriver;
import io.aeron.cluster.client.AeronCluster;
import io.aeron.cluster.codecs.CloseReason;
import io.aeron.cluster.service.ClientSession;
import io.aeron.cluster.service.Cluster;
import io.aeron.cluster.service.ClusteredService;
import io.aeron.cluster.service.ClusteredServiceContainer;
import io.aeron.driver.Configuration;
import io.aeron.driver.MediaDriver;
import io.aeron.logbuffer.Header;
import java.util.Arrays;
import java.util.Scanner;
import org.agrona.DirectBuffer;
import org.agrona.concurrent.IdleStrategy;
import org.agrona.concurrent.UnsafeBuffer;

/**
 * Upstream's side of the benchmark's cluster/ cells; main.go describes the commands. System properties configure
 * both "node", which runs a whole node in this JVM, and "client SIZES", which has a driver of its own.
 */
public final class Echo implements ClusteredService {
    IdleStrategy idle;

    public static void main(String[] args) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        if (args[0].equals("node")) {
            ClusteredMediaDriver.launch();
            ClusteredServiceContainer.launch(new ClusteredServiceContainer.Context().clusteredService(new Echo()));
            Thread.currentThread().join();
        }
        MediaDriver.launch();
        Client client = new Client(Arrays.stream(args[1].split(",")).mapToInt(Integer::parseInt).toArray());
        for (Scanner in = new Scanner(System.in); in.hasNext(); ) {
            System.out.println(in.next().equals("flood") ? client.flood(in.nextLong(), in.nextLong()) : client.ping(in.nextLong()));
        }
    }

    public void onSessionMessage(ClientSession session, long time, DirectBuffer message, int offset, int length, Header header) {
        idle.reset();
        while (session.offer(message, offset, length) < 0) {
            idle.idle();
        }
    }

    public void onStart(Cluster cluster, Image snapshot) { idle = cluster.idleStrategy(); }
    public void onSessionOpen(ClientSession session, long time) {}
    public void onSessionClose(ClientSession session, long time, CloseReason reason) {}
    public void onTimerEvent(long correlationId, long time) {}
    public void onTakeSnapshot(ExclusivePublication snapshot) {}
    public void onRoleChange(Cluster.Role role) {}
    public void onTerminate(Cluster cluster) {}

    static final class Client {
        static final int BATCH = 256;
        final IdleStrategy idle = Configuration.agentIdleStrategy(System.getProperty("echo.idle.strategy"), null);
        final UnsafeBuffer message = new UnsafeBuffer(new byte[64 << 10]);
        final AeronCluster cluster;
        final int[] sizes;
        long sent, received, sum;

        Client(int[] sizes) {
            this.sizes = sizes;
            cluster = AeronCluster.connect(new AeronCluster.Context().egressListener(this::onReply).isIngressExclusive(true));
        }

        void onReply(long session, long time, DirectBuffer reply, int offset, int length, Header header) {
            if (length != sizes[(int) (received % sizes.length)] || reply.getLong(offset) != received) {
                System.err.println("reply " + received + " is wrong");
                Runtime.getRuntime().halt(1);
            }
            for (int i = 0; i + 8 <= length; i += 8) {
                sum += reply.getLong(offset + i);
            }
            received++;
        }

        boolean offer() {
            message.putLong(0, sent);
            long result = cluster.offer(message, 0, sizes[(int) (sent % sizes.length)]);
            if (result == Publication.CLOSED || result == Publication.MAX_POSITION_EXCEEDED) {
                throw new IllegalStateException("offer: " + result);
            }
            sent += result > 0 ? 1 : 0;
            return result > 0;
        }

        String flood(long window, long length) {
            long first = sent, start = System.nanoTime();
            for (boolean sending = true; sending || received < sent; sending = System.nanoTime() - start < length) {
                int work = 0;
                while (sending && work < BATCH && sent - received < window && offer()) {
                    work++;
                }
                for (int n = 1, polled = 0; n > 0 && polled < BATCH; polled += n, work += n) {
                    n = cluster.pollEgress();
                }
                idle.idle(work);
            }
            return (sent - first) + " " + (System.nanoTime() - start);
        }

        String ping(long length) {
            StringBuilder times = new StringBuilder();
            for (long start = System.nanoTime(); System.nanoTime() - start < length; ) {
                long sentAt = System.nanoTime();
                while (!offer()) {
                    idle.idle();
                }
                while (received < sent) {
                    idle.idle(cluster.pollEgress());
                }
                times.append(System.nanoTime() - sentAt).append(' ');
            }
            return times.toString();
        }
    }
}
