    <coprocs>
    <have_cuda>1</have_cuda>
    <cuda_version>9010</cuda_version>
<coproc_cuda>
   <count>1</count>
   <name>GeForce GTX 460</name>
   <available_ram>1073741824.000000</available_ram>
   <have_cuda>1</have_cuda>
   <have_opencl>0</have_opencl>
   <peak_flops>907200000000.000000</peak_flops>
   <cudaVersion>9010</cudaVersion>
   <drvVersion>0</drvVersion>
   <totalGlobalMem>1073741824.000000</totalGlobalMem>
   <sharedMemPerBlock>0.000000</sharedMemPerBlock>
   <regsPerBlock>0</regsPerBlock>
   <warpSize>32</warpSize>
   <memPitch>0.000000</memPitch>
   <maxThreadsPerBlock>1024</maxThreadsPerBlock>
   <maxThreadsDim>0 0 0</maxThreadsDim>
   <maxGridSize>0 0 0</maxGridSize>
   <clockRate>1350000</clockRate>
   <totalConstMem>0.000000</totalConstMem>
   <major>2</major>
   <minor>1</minor>
   <textureAlignment>0.000000</textureAlignment>
   <deviceOverlap>0</deviceOverlap>
   <multiProcessorCount>7</multiProcessorCount>
<pci_info>
   <bus_id>1</bus_id>
   <device_id>0</device_id>
   <domain_id>0</domain_id>
</pci_info>
</coproc_cuda>
<coproc_cuda>
   <count>1</count>
   <name>GeForce GT 430</name>
   <available_ram>1073741824.000000</available_ram>
   <have_cuda>1</have_cuda>
   <have_opencl>0</have_opencl>
   <peak_flops>268800000000.000000</peak_flops>
   <cudaVersion>9010</cudaVersion>
   <drvVersion>0</drvVersion>
   <totalGlobalMem>1073741824.000000</totalGlobalMem>
   <sharedMemPerBlock>0.000000</sharedMemPerBlock>
   <regsPerBlock>0</regsPerBlock>
   <warpSize>32</warpSize>
   <memPitch>0.000000</memPitch>
   <maxThreadsPerBlock>1024</maxThreadsPerBlock>
   <maxThreadsDim>0 0 0</maxThreadsDim>
   <maxGridSize>0 0 0</maxGridSize>
   <clockRate>1400000</clockRate>
   <totalConstMem>0.000000</totalConstMem>
   <major>2</major>
   <minor>1</minor>
   <textureAlignment>0.000000</textureAlignment>
   <deviceOverlap>0</deviceOverlap>
   <multiProcessorCount>2</multiProcessorCount>
<pci_info>
   <bus_id>2</bus_id>
   <device_id>0</device_id>
   <domain_id>0</domain_id>
</pci_info>
</coproc_cuda>
    </coprocs>
