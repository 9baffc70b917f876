#include "known_tags.hpp"

#include "retime/model/text.hpp"

namespace retime::doctor {
namespace {

// Tags that are alike but for their names, which spaces separate.
struct TagGroup {
    std::string_view parent;
    TagKind kind;
    std::string_view names;
    bool repeats = false;
    ClientVersion since{};
};

constexpr bool may_repeat = true;

constexpr TagGroup tag_groups[] = {
    {"cc_config", TagKind::parent, "log_flags options", may_repeat},

    {"options", TagKind::flag,
     "abort_jobs_on_exit allow_gui_rpc_get allow_multiple_clients allow_remote_gui_rpc "
     "disallow_attach dont_check_file_sizes dont_contact_ref_site dont_suspend_nci dont_use_vbox "
     "dont_use_wsl exit_after_finish exit_before_start exit_when_idle fetch_minimal_work "
     "fetch_on_update http_1_0 lower_client_priority no_alt_platform no_gpus no_info_fetch "
     "no_opencl no_priority_change no_rdp_check os_random_only report_results_immediately "
     "run_apps_manually simple_gui_only skip_cpu_benchmarks stderr_head suppress_net_info "
     "unsigned_apps_ok use_all_gpus use_certs use_certs_only vbox_window"},
    {"options", TagKind::integer,
     "http_transfer_timeout http_transfer_timeout_bps max_event_log_lines max_file_xfers "
     "max_file_xfers_per_project max_tasks_reported ncpus process_priority "
     "process_priority_special save_stats_days"},
    {"options", TagKind::real,
     "max_stderr_file_size max_stdout_file_size rec_half_life_days start_delay"},
    {"options", TagKind::text, "device_name force_auth"},
    {"options", TagKind::text,
     "alt_platform disallowed_wsl exclusive_app exclusive_gpu_app ignore_tty", may_repeat},
    {"options", TagKind::integer,
     "ignore_apple_dev ignore_ati_dev ignore_cuda_dev ignore_intel_dev ignore_nvidia_dev",
     may_repeat},
    {"options", TagKind::parent, "coproc exclude_gpu", may_repeat},
    {"options", TagKind::unchecked,
     "client_download_url client_new_version_text client_version_check_url network_test_url "
     "proxy_info"},
    // A client that is too old for these does as they ask anyway.
    {"options", TagKind::flag, "dont_use_docker dont_use_podman"},
    {"options", TagKind::real, "max_overdue_days", !may_repeat, {8, 2, 0}},
    {"options", TagKind::flag, "no_disk_usage", !may_repeat, {8, 2, 5}},
    {"options", TagKind::flag, "prioritize_gpu", !may_repeat, {8, 2, 9}},

    {"exclude_gpu", TagKind::text, "app type url"},
    {"exclude_gpu", TagKind::integer, "device_num"},

    {"coproc", TagKind::text, "device_nums type"},
    {"coproc", TagKind::integer, "count"},
    {"coproc", TagKind::real, "peak_flops"},
    {"coproc", TagKind::flag, "non_gpu"},

    {"log_flags", TagKind::flag,
     "android_debug app_msg_receive app_msg_send async_file_debug benchmark_debug checkpoint_debug "
     "coproc_debug cpu_sched cpu_sched_debug cpu_sched_status dcf_debug disk_usage_debug file_xfer "
     "file_xfer_debug gui_rpc_debug gui_rpc_msg_debug heartbeat_debug http_debug http_xfer_debug "
     "idle_detection_debug mem_usage_debug network_status_debug notice_debug poll_debug "
     "priority_debug proxy_debug rr_simulation rrsim_detail sched_op_debug sched_ops scrsave_debug "
     "slot_debug sporadic_debug state_debug statefile_debug suspend_debug task task_debug "
     "time_debug trickle_debug unparsed_xml work_fetch_debug"},

    {"app_config", TagKind::parent, "app app_version", may_repeat},
    {"app_config", TagKind::integer, "project_max_concurrent"},
    {"app_config", TagKind::flag, "report_results_immediately"},

    {"app", TagKind::text, "name"},
    {"app", TagKind::unchecked, "user_friendly_name"},  // many projects' examples have it
    {"app", TagKind::integer, "max_concurrent"},
    {"app", TagKind::flag, "fraction_done_exact report_results_immediately"},
    {"app", TagKind::parent, "gpu_versions", may_repeat},

    {"gpu_versions", TagKind::real, "cpu_usage gpu_usage"},

    {"app_version", TagKind::text, "app_name cmdline plan_class"},
    {"app_version", TagKind::real, "avg_ncpus ngpus"}};

constexpr std::string_view server_options =
    "cpu_feature cpu_frac cpu_model_regex cpu_vendor_regex double_precision_fp "
    "gpu_peak_flops_scale gpu_ram_used_mb gpu_type gpu_type_regex gpu_utilization_tag "
    "host_summary_regex max_cuda_version max_driver_version max_gpu_peak_flops "
    "max_nvidia_compcap max_opencl_version max_threads min_cuda_version min_driver_version "
    "min_gpu_peak_flops min_gpu_ram_mb min_ncpus min_nvidia_compcap min_opencl_version os_regex "
    "projected_flops_scale";

}  // namespace

const std::vector<KnownTag>& known_tags() {
    static const std::vector<KnownTag> tags = [] {
        std::vector<KnownTag> all;
        for (const TagGroup& group : tag_groups) {
            for (std::string_view names = group.names; !names.empty();) {
                all.push_back(
                    {group.parent, take_until(names, ' '), group.kind, group.repeats, group.since});
            }
        }
        return all;
    }();
    return tags;
}

bool is_server_option(std::string_view tag) {
    for (std::string_view names = server_options; !names.empty();) {
        if (take_until(names, ' ') == tag) return true;
    }
    return false;
}

}  // namespace retime::doctor
