! Inlay's level 3 and Cholesky for Fortran. Compile this file with the program's own compiler, and
! link with -linlay. The types and calls are those of the C headers of the same names, which are the
! manual; ranks, devices and indices count from 0 here too. Settings come from the environment.
module inlay
    use, intrinsic :: iso_c_binding
    implicit none

    integer(c_int), parameter :: INLAY_OK = 0, INLAY_INVALID = 1, INLAY_NO_LIBRARY = 2, &
                                 INLAY_NO_DEVICE = 3, INLAY_UNSUPPORTED = 4, &
                                 INLAY_OUT_OF_MEMORY = 5, INLAY_DEVICE_LOST = 6, &
                                 INLAY_DECLINED = 7, INLAY_MISMATCH = 8, INLAY_FAILED = 9
    integer(c_int), parameter :: INLAY_FLOAT = 4, INLAY_DOUBLE = 5, INLAY_COMPLEX_FLOAT = 6, &
                                 INLAY_COMPLEX_DOUBLE = 7
    integer(c_int), parameter :: INLAY_NO_TRANSPOSE = 0, INLAY_TRANSPOSE = 1, &
                                 INLAY_CONJUGATE_TRANSPOSE = 2
    integer(c_int), parameter :: INLAY_LEFT = 0, INLAY_RIGHT = 1, INLAY_LOWER = 0, INLAY_UPPER = 1
    integer(c_int), parameter :: INLAY_CHOOSE_ALGORITHM = 0, INLAY_KEEP_C = 1, INLAY_KEEP_A = 2, &
                                 INLAY_KEEP_B = 3, INLAY_SPLIT_K = 4
    integer(c_int), parameter :: INLAY_COLUMN_MAJOR = 0, INLAY_ROW_MAJOR = 1
    integer(c_int), parameter :: INLAY_REPLICATED = -1, INLAY_MESSAGE_SIZE = 1020

    type, bind(C) :: inlay_status
        integer(c_int) :: code
        character(kind=c_char) :: message(INLAY_MESSAGE_SIZE) ! see inlay_message
    end type

    type, bind(C) :: inlay_matrix
        integer(c_int) :: type = 0
        integer(c_int64_t) :: rows = 0, columns = 0
        type(c_ptr) :: local = c_null_ptr ! c_loc of this rank's array
        integer(c_int64_t) :: ld = 0, block_rows = 0, block_columns = 0
        integer(c_int) :: grid_rows = 0, grid_columns = 0
        integer(c_int64_t) :: first_block_rows = 0, first_block_columns = 0
        integer(c_int) :: source_row = 0, source_column = 0
        logical(c_bool) :: column_major = .false.
        type(c_ptr) :: ranks = c_null_ptr
        integer(c_int) :: storage = INLAY_COLUMN_MAJOR
    end type

    type, bind(C) :: inlay_gemm_desc
        integer(c_int) :: transpose_a = INLAY_NO_TRANSPOSE, transpose_b = INLAY_NO_TRANSPOSE
        complex(c_double_complex) :: alpha = 0, beta = 0
        type(inlay_matrix) :: a, b, c
        type(c_ptr) :: stream(2) = c_null_ptr
        integer(c_int64_t) :: workspace = 0
        integer(c_int) :: algorithm = INLAY_CHOOSE_ALGORITHM
    end type

    type, bind(C) :: inlay_symm_desc
        integer(c_int) :: side = INLAY_LEFT, triangle = INLAY_LOWER
        complex(c_double_complex) :: alpha = 0, beta = 0
        type(inlay_matrix) :: a, b, c
        type(c_ptr) :: stream(2) = c_null_ptr
        integer(c_int64_t) :: workspace = 0
    end type

    type, bind(C) :: inlay_syrk_desc
        integer(c_int) :: triangle = INLAY_LOWER, transpose = INLAY_NO_TRANSPOSE
        complex(c_double_complex) :: alpha = 0, beta = 0
        type(inlay_matrix) :: a, c
        type(c_ptr) :: stream(2) = c_null_ptr
        integer(c_int64_t) :: workspace = 0
    end type

    type, bind(C) :: inlay_syr2k_desc
        integer(c_int) :: triangle = INLAY_LOWER, transpose = INLAY_NO_TRANSPOSE
        complex(c_double_complex) :: alpha = 0, beta = 0
        type(inlay_matrix) :: a, b, c
        type(c_ptr) :: stream(2) = c_null_ptr
        integer(c_int64_t) :: workspace = 0
    end type

    type, bind(C) :: inlay_triangular_desc
        integer(c_int) :: side = INLAY_LEFT, triangle = INLAY_LOWER, transpose = INLAY_NO_TRANSPOSE
        logical(c_bool) :: unit_diagonal = .false.
        complex(c_double_complex) :: alpha = 0
        type(inlay_matrix) :: a, b
        type(c_ptr) :: stream(2) = c_null_ptr
        integer(c_int64_t) :: workspace = 0
    end type

    type, bind(C) :: inlay_geadd_desc
        integer(c_int) :: transpose = INLAY_NO_TRANSPOSE
        complex(c_double_complex) :: alpha = 0, beta = 0
        type(inlay_matrix) :: a, c
        type(c_ptr) :: stream(2) = c_null_ptr
        integer(c_int64_t) :: workspace = 0
    end type

    type, bind(C) :: inlay_potrf_desc
        integer(c_int) :: triangle = INLAY_LOWER
        type(inlay_matrix) :: a
        type(c_ptr) :: stream(2) = c_null_ptr
        integer(c_int64_t) :: workspace = 0
    end type

    type, bind(C) :: inlay_statistics
        integer(c_int64_t) :: messages_sent, bytes_sent, peak_in_flight
        integer(c_int) :: drop_count
        integer(c_int64_t) :: tasks_replayed, checkpoints, peak_log_memory
        integer(c_int64_t) :: bytes_registered, registrations_refused
        type(c_ptr) :: refusal_reason
    end type

    type, bind(C) :: inlay_device_statistics
        integer(c_int64_t) :: tasks
        real(c_double) :: busy_seconds
        integer(c_int64_t) :: bytes_to_device, bytes_from_device, evictions, peak_memory
        logical(c_bool) :: lost
        type(c_ptr) :: loss_reason
        integer(c_int64_t) :: pool_shrinks
        logical(c_bool) :: mpi_reaches
        integer(c_int64_t) :: bytes_sent_directly, bytes_received_directly
    end type

    type, bind(C) :: inlay_pblas_statistics
        integer(c_int64_t) :: direct_calls, task_calls, cpu_tasks, gpu_tasks, devices_lost
    end type

    ! A context is a type(c_ptr).
    interface
        type(inlay_status) function inlay_open_mpi_fortran(communicator, options, context) bind(C)
            import
            integer(c_int), value :: communicator
            type(c_ptr), value :: options
            type(c_ptr), intent(inout) :: context
        end function

        type(inlay_status) function inlay_close(context) bind(C)
            import
            type(c_ptr), value :: context
        end function

        type(inlay_status) function inlay_gemm(context, desc) bind(C)
            import
            type(c_ptr), value :: context
            type(inlay_gemm_desc), intent(in) :: desc
        end function

        type(inlay_status) function inlay_symm(context, desc) bind(C)
            import
            type(c_ptr), value :: context
            type(inlay_symm_desc), intent(in) :: desc
        end function

        type(inlay_status) function inlay_hemm(context, desc) bind(C)
            import
            type(c_ptr), value :: context
            type(inlay_symm_desc), intent(in) :: desc
        end function

        type(inlay_status) function inlay_syrk(context, desc) bind(C)
            import
            type(c_ptr), value :: context
            type(inlay_syrk_desc), intent(in) :: desc
        end function

        type(inlay_status) function inlay_herk(context, desc) bind(C)
            import
            type(c_ptr), value :: context
            type(inlay_syrk_desc), intent(in) :: desc
        end function

        type(inlay_status) function inlay_syr2k(context, desc) bind(C)
            import
            type(c_ptr), value :: context
            type(inlay_syr2k_desc), intent(in) :: desc
        end function

        type(inlay_status) function inlay_her2k(context, desc) bind(C)
            import
            type(c_ptr), value :: context
            type(inlay_syr2k_desc), intent(in) :: desc
        end function

        type(inlay_status) function inlay_trmm(context, desc) bind(C)
            import
            type(c_ptr), value :: context
            type(inlay_triangular_desc), intent(in) :: desc
        end function

        type(inlay_status) function inlay_trsm(context, desc) bind(C)
            import
            type(c_ptr), value :: context
            type(inlay_triangular_desc), intent(in) :: desc
        end function

        type(inlay_status) function inlay_geadd(context, desc) bind(C)
            import
            type(c_ptr), value :: context
            type(inlay_geadd_desc), intent(in) :: desc
        end function

        type(inlay_status) function inlay_potrf(context, desc, minor) bind(C)
            import
            type(c_ptr), value :: context
            type(inlay_potrf_desc), intent(in) :: desc
            integer(c_int64_t), intent(out) :: minor
        end function

        ! Gives back device memory.
        type(inlay_status) function inlay_trim(context) bind(C)
            import
            type(c_ptr), value :: context
        end function

        type(inlay_status) function inlay_get_statistics(context, statistics) bind(C)
            import
            type(c_ptr), value :: context
            type(inlay_statistics), intent(out) :: statistics
        end function

        integer(c_int) function inlay_device_count(context) bind(C)
            import
            type(c_ptr), value :: context
        end function

        type(inlay_status) function inlay_get_device_statistics(context, device, statistics) bind(C)
            import
            type(c_ptr), value :: context
            integer(c_int), value :: device
            type(inlay_device_statistics), intent(out) :: statistics
        end function

        integer(c_int64_t) function inlay_local_rows(matrix, rank) bind(C)
            import
            type(inlay_matrix), intent(in) :: matrix
            integer(c_int), value :: rank
        end function

        integer(c_int64_t) function inlay_local_columns(matrix, rank) bind(C)
            import
            type(inlay_matrix), intent(in) :: matrix
            integer(c_int), value :: rank
        end function

        type(inlay_status) function inlay_submatrix(matrix, rank, row, column, rows, columns, &
                                                    part) bind(C)
            import
            type(inlay_matrix), intent(in) :: matrix
            integer(c_int), value :: rank
            integer(c_int64_t), value :: row, column, rows, columns
            type(inlay_matrix), intent(inout) :: part
        end function

        ! These two are in libinlay_pblas.so, and concern the drop-in.
        subroutine inlay_pblas_trim() bind(C)
        end subroutine

        subroutine inlay_pblas_get_statistics(statistics) bind(C)
            import
            type(inlay_pblas_statistics), intent(out) :: statistics
        end subroutine
    end interface

contains

    ! With mpi_f08, pass communicator%MPI_VAL. After a failure the context is null.
    type(inlay_status) function inlay_open_mpi(communicator, context)
        integer, intent(in) :: communicator
        type(c_ptr), intent(out) :: context
        context = c_null_ptr
        inlay_open_mpi = inlay_open_mpi_fortran(int(communicator, c_int), c_null_ptr, context)
    end function

    function inlay_message(status) result(text)
        type(inlay_status), intent(in) :: status
        character(len=:), allocatable :: text
        text = transfer(status%message, repeat(' ', INLAY_MESSAGE_SIZE))
        text = text(:index(text, c_null_char) - 1)
    end function
end module
