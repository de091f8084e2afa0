import io.aeron.archive.Archive;
import io.aeron.archive.ArchiveThreadingMode;
import io.aeron.archive.client.AeronArchive;
import io.aeron.archive.codecs.SourceLocation;
import io.aeron.archive.status.RecordingPos;
import java.io.File;
import java.util.Scanner;
import java.util.concurrent.TimeUnit;
import org.agrona.concurrent.status.CountersReader;

/**
 * Runs an Aeron Archive in the given directory, and answers each command with a number:
 * "record CHANNEL STREAM SOURCE", "await SESSION POSITION" (the recording's id, once it is that long)
 * and "replay CHANNEL STREAM RECORDING POSITION LENGTH".
 */
public final class Recorder {
    static final String CONTROL = "aeron:udp?endpoint=127.0.0.1:8010", ANY_PORT = "aeron:udp?endpoint=127.0.0.1:0";
    static final long PATIENCE = TimeUnit.MINUTES.toNanos(1);

    public static void main(String[] args) throws InterruptedException {
        Thread.setDefaultUncaughtExceptionHandler((thread, e) -> fail(e));
        Archive server = Archive.launch(new Archive.Context()
            .archiveDir(new File(args[0]))
            .controlChannel(CONTROL)
            .replicationChannel(ANY_PORT)
            .segmentFileLength(2 << 20)
            .connectTimeoutNs(PATIENCE)
            .threadingMode(ArchiveThreadingMode.SHARED)
            .errorHandler(Recorder::fail));
        AeronArchive archive = AeronArchive.connect(new AeronArchive.Context()
            // A second argument is the directory of another driver, for the Archive's client.
            .aeronDirectoryName(args.length > 1 ? args[1] : server.context().aeronDirectoryName())
            .controlRequestChannel(CONTROL)
            .controlResponseChannel(ANY_PORT)
            .messageTimeoutNs(PATIENCE));
        for (Scanner in = new Scanner(System.in); in.hasNext(); ) {
            System.out.println(switch (in.next()) {
                case "record" -> archive.startRecording(in.next(), in.nextInt(), SourceLocation.valueOf(in.next()));
                case "await" -> await(server, in.nextInt(), in.nextLong());
                default -> {
                    String channel = in.next();
                    int stream = in.nextInt();
                    yield archive.startReplay(in.nextLong(), in.nextLong(), in.nextLong(), channel, stream);
                }
            });
        }
        Runtime.getRuntime().halt(0);
    }

    static long await(Archive archive, int session, long position) throws InterruptedException {
        CountersReader counters = archive.context().aeron().countersReader();
        for (; ; Thread.sleep(1)) {
            int id = RecordingPos.findCounterIdBySession(counters, session, archive.context().archiveId());
            if (id >= 0 && counters.getCounterValue(id) >= position) {
                return RecordingPos.getRecordingId(counters, id);
            }
        }
    }

    static void fail(Throwable e) {
        e.printStackTrace();
        Runtime.getRuntime().halt(1);
    }
}
