import io.aeron.archive.Archive;
import io.aeron.cluster.ConsensusModule;
import io.aeron.cluster.service.ClusteredService;
import io.aeron.cluster.service.ClusteredServiceContainer;

/**
 * Runs several of upstream's programs in one JVM, each as the system properties configure it. An argument is
 * "archive", "consensus", or ID=CLASS for a service. The JVM ends when the cluster terminates.
 */
public final class Node {
    public static void main(String[] args) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {
            failure.printStackTrace();
            Runtime.getRuntime().halt(1);
        });
        for (String arg : args) {
            if (arg.equals("archive")) {
                Archive.launch();
            } else if (arg.equals("consensus")) {
                ConsensusModule.launch(new ConsensusModule.Context().terminationHook(() -> Runtime.getRuntime().halt(0)));
            } else {
                String[] service = arg.split("=");
                ClusteredServiceContainer.launch(new ClusteredServiceContainer.Context()
                    .serviceId(Integer.parseInt(service[0]))
                    .clusteredService((ClusteredService) Class.forName(service[1]).getConstructor().newInstance()));
            }
        }
        Thread.currentThread().join();
    }
}
