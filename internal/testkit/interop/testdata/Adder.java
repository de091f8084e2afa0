import io.aeron.ExclusivePublication;
import io.aeron.Image;
import io.aeron.archive.Archive;
import io.aeron.archive.ArchiveThreadingMode;
import io.aeron.archive.client.AeronArchive;
import io.aeron.cluster.ConsensusModule;
import io.aeron.cluster.client.AeronCluster;
import io.aeron.cluster.codecs.CloseReason;
import io.aeron.cluster.service.ClientSession;
import io.aeron.cluster.service.Cluster;
import io.aeron.cluster.service.ClusteredService;
import io.aeron.cluster.service.ClusteredServiceContainer;
import io.aeron.exceptions.AeronException;
import io.aeron.logbuffer.Header;
import java.io.File;
import java.util.Scanner;
import java.util.concurrent.TimeUnit;
import org.agrona.CloseHelper;
import org.agrona.DirectBuffer;
import org.agrona.concurrent.UnsafeBuffer;

/**
 * An Aeron Cluster of three that adds up 1, 2, 3 and so on. With an id and a directory, this is a member.
 * Without, it is a client: for each number read, it adds up to there and prints the sum and the leader's id.
 */
public final class Adder implements ClusteredService {
    static final String ANY_PORT = "aeron:udp?endpoint=127.0.0.1:0";
    static final int INGRESS = 1, CONSENSUS = 2, LOG = 3, CATCH_UP = 4, ARCHIVE = 5;

    final UnsafeBuffer buffer = new UnsafeBuffer(new byte[16]);
    long last, sum; // the service's state, or what the client has heard of it

    public static void main(String[] args) throws InterruptedException {
        if (args.length > 0) {
            new Adder().serve(Integer.parseInt(args[0]), new File(args[1]));
        } else {
            new Adder().ask();
        }
    }

    static String address(int member, int use) { return "127.0.0.1:" + (20000 + 10 * member + use); }

    static long seconds(int n) { return TimeUnit.SECONDS.toNanos(n); }

    void serve(int id, File dir) throws InterruptedException {
        StringBuilder members = new StringBuilder();
        for (int member = 0; member < 3; member++) {
            members.append(member);
            for (int use : new int[] {INGRESS, CONSENSUS, LOG, CATCH_UP, ARCHIVE}) {
                members.append(',').append(address(member, use));
            }
            members.append('|');
        }
        AeronArchive.Context archive = new AeronArchive.Context()
            .controlRequestChannel("aeron:ipc")
            .controlResponseChannel("aeron:ipc")
            .messageTimeoutNs(seconds(60));
        Archive.launch(new Archive.Context()
            .archiveDir(new File(dir, "archive"))
            .controlChannel("aeron:udp?endpoint=" + address(id, ARCHIVE))
            .localControlChannel("aeron:ipc")
            .replicationChannel(ANY_PORT)
            .segmentFileLength(2 << 20)
            .connectTimeoutNs(seconds(60))
            .threadingMode(ArchiveThreadingMode.SHARED)
            .errorHandler(Throwable::printStackTrace));
        ConsensusModule.launch(new ConsensusModule.Context()
            .clusterMemberId(id)
            .clusterMembers(members.toString())
            .clusterDir(new File(dir, "cluster"))
            .ingressChannel("aeron:udp?term-length=64k")
            .logChannel("aeron:udp?term-length=1m")
            .replicationChannel(ANY_PORT)
            .leaderHeartbeatTimeoutNs(seconds(3))
            .startupCanvassTimeoutNs(seconds(30))
            .archiveContext(archive.clone())
            .errorHandler(Throwable::printStackTrace));
        ClusteredServiceContainer.launch(new ClusteredServiceContainer.Context()
            .clusterDir(new File(dir, "cluster"))
            .archiveContext(archive.clone())
            .clusteredService(this)
            .errorHandler(Throwable::printStackTrace));
        Thread.currentThread().join();
    }

    /** Adds only the next number, so that the client can safely repeat itself. */
    public void onSessionMessage(ClientSession session, long time, DirectBuffer message, int offset, int length, Header header) {
        if (message.getLong(offset) == last + 1) {
            sum += ++last;
        }
        buffer.putLong(0, last);
        buffer.putLong(8, sum);
        if (session != null) {
            session.offer(buffer, 0, 16);
        }
    }

    public void onStart(Cluster cluster, Image snapshot) {}
    public void onSessionOpen(ClientSession session, long time) {}
    public void onSessionClose(ClientSession session, long time, CloseReason reason) {}
    public void onTimerEvent(long correlationId, long time) {}
    public void onTakeSnapshot(ExclusivePublication snapshot) {}
    public void onRoleChange(Cluster.Role role) {}
    public void onTerminate(Cluster cluster) {}

    void ask() throws InterruptedException {
        AeronCluster cluster = null;
        for (Scanner in = new Scanner(System.in); in.hasNextLong(); System.out.println(sum + " " + cluster.leaderMemberId())) {
            for (long goal = in.nextLong(); last < goal; ) {
                try {
                    if (cluster == null || cluster.isClosed()) {
                        cluster = connect();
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
        long next = last + 1, deadline = System.nanoTime() + seconds(1);
        buffer.putLong(0, next);
        for (boolean sent = false; last < next && !cluster.isClosed() && System.nanoTime() < deadline; Thread.sleep(1)) {
            sent = sent || cluster.offer(buffer, 0, 8) > 0;
            cluster.pollEgress();
        }
    }

    AeronCluster connect() {
        return AeronCluster.connect(new AeronCluster.Context()
            .ingressChannel("aeron:udp?term-length=64k")
            .ingressEndpoints("0=" + address(0, INGRESS) + ",1=" + address(1, INGRESS) + ",2=" + address(2, INGRESS))
            .egressChannel(ANY_PORT)
            .egressListener((session, time, reply, offset, length, header) -> {
                last = reply.getLong(offset);
                sum = reply.getLong(offset + 8);
            }));
    }
}
