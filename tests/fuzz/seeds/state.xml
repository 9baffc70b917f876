<client_state>
<project><master_url>u</master_url></project>
<app_version><app_name>a</app_name><flops>9</flops><coproc><type>CUDA</type><count>1</count></coproc></app_version>
<workunit><name>w</name><app_name>a</app_name><rsc_fpops_est>900</rsc_fpops_est><rsc_fpops_bound>2e3</rsc_fpops_bound><command_line>x <y></command_line></workunit>
<workunit><name>v</name><app_name>a</app_name><flops>3</flops><coproc><type>NVIDIA</type></coproc></workunit>
<result><name>t&#65;</name><wu_name>w</wu_name><stderr_out><![CDATA[</result>]]></stderr_out></result>
<result><name>s</name><wu_name>v</wu_name><suspended_via_gui/><!-- x --></result>
<active_task_set><active_task><project_master_url>u</project_master_url><result_name>s</result_name><checkpoint_elapsed_time>9e15</checkpoint_elapsed_time></active_task></active_task_set>
</client_state>
