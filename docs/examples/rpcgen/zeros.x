struct read_result {
    bool   end_of_file;
    opaque data<>;
};

program ZEROS {
    version ZEROS_V1 {
        read_result READ_ZEROS(unsigned int) = 1;
    } = 1;
} = 0x20000001;
