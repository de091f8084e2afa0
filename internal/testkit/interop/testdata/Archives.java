import io.aeron.archive.Archive;
import io.aeron.archive.ArchiveThreadingMode;
import io.aeron.archive.ArchiveTool;
import io.aeron.samples.archive.SampleAuthenticatorSupplier;
import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.PrintStream;
import java.util.EnumSet;
import java.util.Scanner;
import java.util.concurrent.TimeUnit;

/**
 * Runs two Aeron Archives under the given directory, and obeys "start N" and "stop N". Archive N has the id 100 + N,
 * and listens on port 8010 + N and on IPC stream 10 + N. Both use upstream's sample authenticator.
 * Whoever runs archive N, "use N" runs ArchiveUser on it, and "verify N" checks its files once it has stopped.
 */
public final class Archives {
    public static void main(String[] args) {
        System.setProperty("aeron.archive.message.timeout", "60s"); // for clients and replication, on a loaded machine
        Archive[] archives = new Archive[2];
        try {
            for (Scanner in = new Scanner(System.in); in.hasNext(); System.out.println(0)) {
                String command = in.next();
                int n = in.nextInt();
                File dir = new File(args[0], "archive" + n);
                switch (command) {
                    case "stop" -> archives[n].close();
                    case "use" -> ArchiveUser.run(8010 + n);
                    case "verify" -> verify(dir);
                }
                if (!command.equals("start")) {
                    continue;
                }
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

    static void verify(File dir) {
        ByteArrayOutputStream report = new ByteArrayOutputStream();
        if (!ArchiveTool.verify(new PrintStream(report), dir, EnumSet.of(ArchiveTool.VerifyOption.VERIFY_ALL_SEGMENT_FILES), null, file -> false)) {
            throw new AssertionError(report.toString());
        }
    }
}
