"""Create a session as a user would, and print its record: python provider_by_hand.py BACKEND MODEL

It shares no code with partdiff, and runs in the provider's own environment.
"""

# mypy: disable-error-code="import-not-found"
import json
import sys

import onnxruntime

if __name__ == "__main__":
    backend, model = sys.argv[1:3]
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    providers = [("OpenVINOExecutionProvider", {"device_type": "CPU"})]
    if backend == "qnn":
        import onnxruntime_qnn as qnn

        onnxruntime.register_execution_provider_library(qnn.get_ep_name(), qnn.get_library_path())
        devices = [d for d in onnxruntime.get_ep_devices() if d.ep_name == qnn.get_ep_name()]
        settings = {"backend_path": qnn.get_qnn_htp_path(), "soc_model": "60"}
        options.add_provider_for_devices(devices, settings)
        providers = []
    try:
        session = onnxruntime.InferenceSession(model, options, providers or None, enable_fallback=0)
    except Exception as error:  # its errors have no common base
        print("\n" + json.dumps({"error": str(error)}))
        sys.exit()
    regions, host = [], []
    for part in session.get_provider_graph_assignment_info():
        operators = [node.op_type for node in part.get_nodes()]
        if part.ep_name == "CPUExecutionProvider":
            host += operators
        else:
            regions.append(sorted(operators))
    print("\n" + json.dumps({"regions": sorted(regions), "host": sorted(host)}))
