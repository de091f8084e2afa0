import io.aeron.archive.Archive;
import io.aeron.archive.ArchiveThreadingMode;
import io.aeron.samples.archive.SampleAuthenticatorSupplier;
import java.io.File;
import java.util.Scanner;
import java.util.concurrent.TimeUnit;

/**
 * Runs two Aeron Archives under the given directory, and obeys "start N" and "stop N". Archive N has the id 100 + N,
 * and listens on port 8010 + N and on IPC stream 10 + N. Both use upstream's sample authenticator.
 */
public final class Archives {
    public static void main(String[] args) {
        System.setProperty("aeron.archive.message.timeout", "60s"); // for replication, on a loaded machine
        Archive[] archives = new Archive[2];
        try {
            for (Scanner in = new Scanner(System.in); in.hasNext(); System.out.println(0)) {
                boolean start = in.next().equals("start");
                int n = in.nextInt();
                if (!start) {
                    archives[n].close();
                    continue;
                }
                File dir = new File(args[0], "archive" + n);
                new File(dir, "archive-mark.dat").delete(); // after a kill, it would delay the start by ten seconds
                archives[n] = Archive.launch(new Archive.Context()
                    .archiveDir(dir)
                    .archiveId(100 + n)
                    .controlChannel("aeron:udp?endpoint=127.0.0.1:" + (8010 + n))
                    .localControlStreamId(10 + n)
                    .replicationChannel("aeron:udp?endpoint=127.0.0.1:0")
                    .segmentFileLength(128 << 10)
                    .lowStorageSpaceThreshold(0)
                    .connectTimeoutNs(TimeUnit.MINUTES.toNanos(1))
                    .authenticatorSupplier(new SampleAuthenticatorSupplier())
                    .threadingMode(ArchiveThreadingMode.SHARED)
                    .errorHandler(Throwable::printStackTrace));
            }
        } catch (Throwable e) {
            e.printStackTrace();
        }
        Runtime.getRuntime().halt(1);
    }
}
