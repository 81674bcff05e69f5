package compat;

import static org.junit.Assert.assertEquals;
import static org.junit.Assert.assertTrue;

import java.io.IOException;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import org.junit.Test;
import teto.testing.Server;

public class TestKitApi {
    @Test
    public void everyConstructorGivesAServer() throws IOException {
        List<Integer> script = Arrays.asList(503, 200);
        for (Server each : Arrays.asList(new Server(), new Server(script), new Server(script, "{\"schema\": 1}"))) {
            try (Server server = each) {
                assertTrue(server.getUrl().startsWith("http://127.0.0.1:"));
                assertTrue(server.getConfigUrl().startsWith("http://127.0.0.1:"));
                assertEquals(Collections.<Integer>emptyList(), server.getAttempts());
            }
        }
    }
}
